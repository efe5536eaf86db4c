"""Workspaces: making one, replacing its data, and upgrading it."""
