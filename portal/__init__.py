"""Rota: jobs go to machines, queries go to people."""
