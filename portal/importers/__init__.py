"""Imports crontabs and JIL, and plans, applies and exports a team's YAML files."""
