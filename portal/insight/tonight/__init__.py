"""The first page of an operator's night: what needs a person, what runs, and what comes next."""
