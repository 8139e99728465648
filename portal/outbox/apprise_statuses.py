"""The exit statuses of `apprise_process.py` for failures that are permanent. Any other is retried."""

REFUSED, LOOPBACK = 3, 4
