"""Fetch, read and split labelled text."""
