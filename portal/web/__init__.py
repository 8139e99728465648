"""What every feature's pages and API calls share."""
