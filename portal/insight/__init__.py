"""Seeing what Rota and its jobs do: timing events, dashboards, predictions, reports, metrics."""
