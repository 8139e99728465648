"""People, teams, what each may do, and the record of what they did."""
