"""A job's definition: its versions, approvals, secrets and globals. Nothing here knows of a run."""
