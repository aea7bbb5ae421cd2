"""What the schedule does, as plain idempotent functions."""
