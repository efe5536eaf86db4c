"""The exported model: write it, load it, and label new text with it."""
