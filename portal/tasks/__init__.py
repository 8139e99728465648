"""Tasks are long requests. The request is answered at once, and a worker does the work in steps."""
