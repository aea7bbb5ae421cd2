"""Pure decisions: `readiness` joins what an advisory's `bugs` and `results` say."""
