"""A run's life: it is planned, enqueued, admitted, attempted and completed."""
