"""Score a split with a stored member."""
