"""The mirror of the tracker's bugs, their links to checks, and their families."""
