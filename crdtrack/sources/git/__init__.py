"""Reading a repository through the git command, with no checkout."""
