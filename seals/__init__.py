"""Taking seals in, and keeping their bytes."""
