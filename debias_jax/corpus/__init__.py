"""Records, and the files and datasets that they come from and go to."""
