"""Knowing a secret when we see one. The client and the server share these rules."""
