"""Which waiting query goes to which advisor."""
