"""The database. Takes and returns plain values."""
