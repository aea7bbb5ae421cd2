"""What each function that a rule can call does. `registry` finds them by name and argument."""
