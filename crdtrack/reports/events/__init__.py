"""What webhooks carry: one versioned model for each type of event."""
