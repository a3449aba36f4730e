"""The personal database, its matcher, and masking and restoring names."""
