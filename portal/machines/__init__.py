"""The machines that run agents: enrolling them, and knowing which is which."""
