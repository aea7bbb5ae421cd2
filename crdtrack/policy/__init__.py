"""Pure decisions: history, regressions, verification and readiness."""
