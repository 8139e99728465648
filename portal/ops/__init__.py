"""Looking after the installation: its health, backups, and the removal of old records."""
