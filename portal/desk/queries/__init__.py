"""What a customer, an advisor and the manager can do with a query."""
