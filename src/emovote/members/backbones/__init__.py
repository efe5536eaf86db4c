"""Run pretrained models, on batches without padding."""
