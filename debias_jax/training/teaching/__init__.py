"""Lets a larger model, or another tool, label text for a run to learn from."""
