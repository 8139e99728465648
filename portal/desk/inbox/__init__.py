"""Email to the desk: reading it, and turning it into queries and replies."""
