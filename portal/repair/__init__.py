"""When things go wrong: dead letters, alerts, the system's health, backups and clean-up."""
