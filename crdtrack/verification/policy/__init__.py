"""Pure decisions: `conditions` says whether a bug is fixed, and `plans` what to write."""
