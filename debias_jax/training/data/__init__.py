"""What makes the data: splits, examples, masks, noise and each step's arrays."""
