"""A user's own table: finding its files, guessing its columns, and reading it."""
