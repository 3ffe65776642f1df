"""The way out of a rerun that can't be a fair trial."""

from sealcase.errors import SealcaseError
from sealcase.format.report import Cause


class Blocked(SealcaseError):
    """Each cause gives the reason and the remedy."""

    def __init__(self, *causes: Cause) -> None:
        super().__init__("\n".join(f"{cause.subject}: {cause.message}" for cause in causes))
        self.causes = causes
