"""Picks the unlabelled texts that would teach a model most, and writes them pre-annotated.

Example:
  debias-jax suggest --model=runs/mine --input=new.txt --train=export.json --to=label_studio
"""

from debias_jax.config.labelling import SuggestOptions
from debias_jax.config.model import ModelOptions
from debias_jax.config.reading import ReadOptions

SETTINGS = (SuggestOptions, ModelOptions, ReadOptions)


def run(options: SuggestOptions, model: ModelOptions, reading: ReadOptions) -> None:
    """Writes the picks, the best first."""
    from debias_jax.workflows.labelling.suggest import suggest

    suggest(options, model, reading)
