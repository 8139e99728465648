"""A query's life: what its customer, its advisor and the manager can do with it."""
