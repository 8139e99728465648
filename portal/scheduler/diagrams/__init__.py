"""A workflow as its page shows it: its jobs, their layout, its critical path and its dates."""
