"""PAI's four stackers, one file each. stacking/interface.py says what a file holds."""
