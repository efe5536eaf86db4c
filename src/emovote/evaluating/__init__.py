"""`emovote evaluate`: score an exported model on a labelled table."""
