"""An exported model: its format, loading and labelling."""
