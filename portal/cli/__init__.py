"""The `rota` command. `commands.py` declares it, and each other module is one part's work."""
