"""Queueing a bug's update, writing it, and settling what became of it."""
