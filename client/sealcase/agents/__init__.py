"""Connects coding agents, so that their work is sealed without anybody asking.

`wrap/` has an agent's shells seal its commands. `hooks.py` answers its hooks, which `settings.py` installs.
"""
