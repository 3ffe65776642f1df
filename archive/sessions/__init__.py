"""The list of sessions, the page of one, and its route in the API."""
