"""What the linear kinds share: n-grams, and ridge regression for each language."""
