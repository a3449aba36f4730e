"""Lists of known names, whose hits in a sentence are an input of the model."""

from debias_jax.dictionary.dictionary import Dictionary
from debias_jax.dictionary.hit import Hit, longest

__all__ = ["Dictionary", "Hit", "longest"]
