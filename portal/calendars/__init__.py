"""Named calendars, for jobs and for the desk's closed days."""
