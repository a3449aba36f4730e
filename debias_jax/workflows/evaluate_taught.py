"""Warns where a teacher has made a run's scores mean less than they seem to."""

import logging
from collections.abc import Sequence

from debias_jax.corpus.record import Record
from debias_jax.corpus.sameness import marks
from debias_jax.storage import taught
from debias_jax.storage.run import RunFolder

logger = logging.getLogger(__name__)


def warn_if_taught(run: RunFolder, gold: Sequence[Record]) -> None:
    """`train` is given no test files, so only now can it be seen that a teacher labelled them."""
    if not (work := taught.kept(run, answers=False)):
        return
    read = set(work.marks)
    if shared := [record for record in gold if marks([record]) & read]:
        logger.warning(
            "%s trained on a teacher's labels for %d of the %d gold records, or for a sentence of "
            "them (first at %s), so its scores may be too high. Take those out of --unlabelled.",
            *(run.path, len(shared), len(gold), shared[0].origin or "a record"),
        )
