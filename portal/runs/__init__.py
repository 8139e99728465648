"""The way of a run: planner, hand_over, claims, execution/, finishing."""
