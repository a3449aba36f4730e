"""Finds the labels to mend, and the texts to label next."""
