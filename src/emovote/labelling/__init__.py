"""Label a file of any size with an exported model."""
