"""What people read, for the command line and the API alike."""
