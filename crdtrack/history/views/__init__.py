"""What people read of streams, builds and results."""
