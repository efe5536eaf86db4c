"""What the `check` stage does."""
