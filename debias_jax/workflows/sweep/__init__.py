"""Runs a grid of datasets, systems and seeds, and keeps the scores."""
