"""What a whole document says about its names: abbreviations, and agreement between places."""

from debias_jax.documents.consistency import consistent
from debias_jax.documents.grouping import documents

__all__ = ["consistent", "documents"]
