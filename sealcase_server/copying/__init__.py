"""Backup and restore. Both copy between a server and a data folder: SQLite, `objects/` and the secret key."""
