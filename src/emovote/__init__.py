"""Detect the emotions that people perceive in text."""
