"""Pure decisions on links and families."""
