"""What the caller of a rerun decides. Nothing here comes from a seal."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from sealcase.format.tree import MAX_FILES


class Limits(Struct, frozen=True, kw_only=True):
    time_factor: float = 5.0
    min_seconds: float = 60.0
    max_seconds: float = 2 * 3600.0
    memory_bytes: int = 8 << 30
    processes: int = 1024
    output_bytes: int = 256 << 20
    """Of standard output and standard error together, beyond what the sealed run wrote."""
    disk_bytes: int = 20 << 30
    files: int = MAX_FILES

    def seconds_for(self, sealed_seconds: float | None) -> float:
        return min(max((sealed_seconds or 0.0) * self.time_factor, self.min_seconds), self.max_seconds)


class RerunOptions(Struct, frozen=True, kw_only=True):
    cache: Path
    """Holds built environments and, while a rerun lasts, its throwaway copy. Processes may share it."""
    sandbox: bool = True
    limits: Limits = Limits()
    hidden: tuple[Path, ...] = ()
    """Paths that the command must not see, even where they lie below a system folder."""
    reproduced_before: bool = False
    """Once a run has reproduced, its gaps and its platform no longer excuse a mismatch."""
    diagnose: bool = True
    """After an unexplained difference, run once more to tell nondeterminism from drift."""
    cancelled: Callable[[], bool] = bool
    """Polled while the command runs. Once it is true, the command is killed and the verdict is `error`."""
    progress: Callable[[str], None] | None = None
