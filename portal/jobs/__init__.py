"""What is to run: jobs, their versions, their teams' secrets, and approvals."""
