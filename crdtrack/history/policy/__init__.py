"""Pure decisions on builds and their results."""
