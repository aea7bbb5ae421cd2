"""The routes under /api/v1. Each calls one report or action."""
