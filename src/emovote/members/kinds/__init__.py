"""One file for each kind of member."""
