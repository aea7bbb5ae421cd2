"""Looking after an installation: the doctor, metrics and backups."""
