"""Settings, validated once, and a run's manifest."""
