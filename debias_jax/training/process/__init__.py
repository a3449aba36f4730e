"""What a training process does beside learning: joining hosts, stopping, and logging."""
