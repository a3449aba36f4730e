"""A run's folder, Orbax checkpoints and Hugging Face weights."""
