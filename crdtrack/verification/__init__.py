"""Verifying a bug when its check goes from red to green, and taking that back."""
