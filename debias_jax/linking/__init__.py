"""Gives entities the concept ids of a dictionary and of the training split."""

from debias_jax.linking.concepts import Concept
from debias_jax.linking.linker import Linker

__all__ = ["Concept", "Linker"]
