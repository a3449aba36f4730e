"""Batches, the pmapped step and the loop."""
