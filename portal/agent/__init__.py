"""An agent's side of its calls to the portal. It imports no Flask, SQLAlchemy or Redis."""
