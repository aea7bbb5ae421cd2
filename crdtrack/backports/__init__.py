"""Each fix in each supported release: the gaps, clones and declines."""
