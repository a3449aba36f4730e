"""The Flax NNX encoder and its tagging head."""
