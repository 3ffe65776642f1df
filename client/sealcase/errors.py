"""Failures that we can explain. A message says what happened, to what, and what to do next."""


class SealcaseError(Exception):
    """The base of every error that Sealcase raises on purpose."""


class UsageError(SealcaseError):
    """The caller asked for something that can't be meant."""


class FormatError(SealcaseError):
    """A document breaks its format. `code` is stable; `field` is a path such as `artifact_seal[0].sha256`."""

    def __init__(self, problem: str, *, field: str = "", code: str = "invalid_field") -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.problem = problem
        self.field = field
        self.code = code


class BlobError(SealcaseError):
    """The bytes for a digest can't be had."""

    state = "unavailable"

    def __init__(self, digest: str) -> None:
        super().__init__(f"the stored bytes of {digest} are {self.state}")
        self.digest = digest


class BlobMissing(BlobError):
    state = "missing"


class BlobCorrupt(BlobError):
    state = "corrupt"
