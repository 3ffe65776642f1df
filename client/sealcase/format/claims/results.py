"""Names the four results of a claim's check."""

from typing import Final

SUPPORTED: Final = "supported"
CONTRADICTED: Final = "contradicted"
UNSUPPORTED: Final = "unsupported"
UNCHECKED: Final = "unchecked"
RESULTS: Final = (SUPPORTED, CONTRADICTED, UNSUPPORTED, UNCHECKED)
DOUBTED: Final = (CONTRADICTED, UNSUPPORTED)
