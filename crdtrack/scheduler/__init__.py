"""Runs the features' jobs: in one process, or on workers."""
