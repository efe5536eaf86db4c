"""Plumbing that cannot change a result, so no stage depends on it."""
