"""`--min_score`: leaves out the entities that a model is unsure of."""

from debias_jax.corpus.record import Record


def confident(record: Record, min_score: float) -> Record:
    """Returns the record without the entities that score less. One with no score stays."""
    kept = [e for e in record.entities if e.score is None or e.score >= min_score]
    return record.with_entities(kept) if min_score and len(kept) < len(record.entities) else record
