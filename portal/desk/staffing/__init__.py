"""Advisors' rotas, and how well they cover the demand."""
