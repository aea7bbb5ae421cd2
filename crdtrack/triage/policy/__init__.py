"""Pure decisions on links to propose and bugs to file."""
