"""What the caller of a rerun decides. Nothing here comes from a seal."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from sealcase.config import RerunLimits
from sealcase.format.report import SEALED
from sealcase.format.text import from_os


class RerunOptions(Struct, frozen=True, kw_only=True):
    """Says where a rerun works, how it is isolated, and what it may use."""

    cache: Path
    """Holds built environments and, while a rerun lasts, its throwaway copy. Processes may share it."""
    sandbox: bool = True
    """Without one, the command runs in a plain folder, with the caller's rights."""
    system: str = SEALED
    """Whose programs and packages to run, where a seal holds its own. With `HOST`, none of `files.system` is read."""
    with_host_programs: bool = False
    """Whether the sealed system also gets this machine's programs, for commands that the sealed run didn't run."""
    witness: bool = False
    """The seal is one from `seal_to_witness`, so any system that it names is a toolchain's."""
    left_out: frozenset[str] = frozenset()
    """Sealed paths that a witness goes without."""
    software_cache: Path | None = None
    """A folder in which to keep the system files that are fetched. It must serve only one team."""
    allows_nesting: bool = False
    """Whether a run that made a user namespace may do so again. That opens more of the kernel to its command."""
    limits: RerunLimits = RerunLimits()
    hidden: tuple[Path, ...] = ()
    """Paths that the command must not see, even where they lie below a system folder."""
    reproduced_before: bool = False
    """Once a run has reproduced, its gaps and its platform no longer excuse a mismatch."""
    diagnose: bool = True
    """After an unexplained difference, run once more to tell nondeterminism from drift."""
    may_set_clock: bool = True
    """Whether a result that holds only on the sealed date counts. Finding that out is part of the diagnosis."""
    cancelled: Callable[[], bool] = lambda: False
    """Polled while the command runs. Once it is true, the command is killed and the verdict is `error`."""
    progress: Callable[[str], None] | None = None

    def hidden_paths(self) -> set[str]:
        """Returns all the paths of this machine that a seal must learn nothing of, with their links resolved."""
        return {from_os(os.path.realpath(path)) for path in (*self.hidden, self.cache)}
