"""The routes under /api/v1. Each calls one view or action."""
