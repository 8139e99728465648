"""The `rota` command. The `*commands.py` modules declare its subcommands, and the others do the work."""
