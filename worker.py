"""`python worker.py` is `rota worker`."""

import sys

from portal.cli.commands import main

if __name__ == "__main__":
    main(["worker", *sys.argv[1:]])
