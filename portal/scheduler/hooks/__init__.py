"""Trigger URLs, which start a job, and ping URLs, which report a placeholder's runs."""
