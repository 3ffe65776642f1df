"""The four metrics and the board."""
