"""What the neural kinds share: one loop, which trains a network for each fold."""
