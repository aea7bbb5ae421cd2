"""Polling streams, scanning their builds, and the results and failures that follow."""
