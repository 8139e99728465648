"""Timing events, dashboards, thresholds, predictions, reports and metrics."""
