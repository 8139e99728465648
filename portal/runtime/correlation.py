from contextvars import ContextVar

# Follows one piece of work from its request through the queue to its payload and alerts.
correlation_id: ContextVar[str | None] = ContextVar("correlation", default=None)
