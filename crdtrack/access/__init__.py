"""Who may do what: tokens, sessions, restricted bugs and the audit trail."""
