"""Plumbing that every other room may import: errors, params, files, progress, devices."""
