"""What every kind of member does, and how it is stored."""
