"""Alerts: what is announced, and how it reaches a webhook or a mailbox."""
