"""What runs the steps: starting weights, the loss, the update, the loop and its dev scores."""
