"""The base models: one file per kind, and the parts that kinds share."""
