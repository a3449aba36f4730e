"""Ranks labelled records by how much a model that never trained on them doubts their labels.

Without --model, it trains one model for each of --folds parts of the corpus.

Example:
  debias-jax review --train=export.json --top=50 --output=review.html
"""

from debias_jax.config.labelling import ReviewOptions
from debias_jax.config.reading import ReadOptions

SETTINGS = (ReviewOptions, ReadOptions)


def run(options: ReviewOptions, reading: ReadOptions) -> None:
    """Writes the most doubted records, the worst first."""
    from debias_jax.workflows.labelling.review import review

    review(options, reading)
