"""Compares the tool results of two requests. What a shell command printed may differ in more ways than a prompt may."""
