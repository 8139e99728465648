"""Forecasts when each waiting query will start."""
