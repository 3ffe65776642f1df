"""The client of the server's API."""
