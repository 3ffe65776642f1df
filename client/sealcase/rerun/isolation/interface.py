"""What a rerun needs from a sandbox or a plain folder."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from sealcase.format.report import HOST
from sealcase.format.text import from_os, to_os
from sealcase.rerun.environments.build import Environment
from sealcase.rerun.isolation.child import Child
from sealcase.rerun.isolation.sealed_hardware import ShownHardware
from sealcase.rerun.isolation.streams import Streams
from sealcase.rerun.options import RerunOptions
from sealcase.rerun.plain_seal import environments_named
from sealcase.rerun.restore.files import restore_machine
from sealcase.rerun.restore.outlines import restore_outlines
from sealcase.rerun.restore.refusals import take_away_rights
from sealcase.rerun.restore.tree_writer import TreeWriter
from sealcase.rerun.sealed_run import SealedRun
from sealcase.store.source import BlobSource

if TYPE_CHECKING:
    from sealcase.recording.proxy.server import Proxy
    from sealcase.recording.replay.plan import Replay


class Isolation(ABC):
    """Holds the throwaway copy of a machine for one attempt, below `top`, and starts commands in it.

    The class says what holds for a whole rerun, and an instance serves one attempt.
    """

    name: ClassVar[str]
    """What a report calls it."""
    system: ClassVar[str] = HOST
    """Whose programs and packages run in it."""
    more_programs: ClassVar[str | None] = None
    """A folder of programs to add at the end of `PATH`."""
    protects_environments: ClassVar[bool]
    """Whether the command is kept from writing to the built Python environments."""
    forced_variables: ClassVar[tuple[str, ...]] = ()
    """The variables that must lead into the copy, whether or not the sealed run had them."""
    can_set_clock: ClassVar[bool] = False
    can_show_hardware: ClassVar[bool] = False
    sees_top: ClassVar[bool] = False
    """Whether the command sees the copy under its real path, and not as `/`."""

    def __init__(self, top: Path, run: SealedRun, environments: Sequence[Environment], options: RerunOptions) -> None:
        top.mkdir(parents=True)
        self.created_ns = top.stat().st_mtime_ns
        """By the clock that stamps files, which lags behind the one that programs read."""
        self.listing_order = b""
        self.wanted_clock: datetime | None = None
        """Where the command's clock is to start, if it is to be set at all."""
        self.shown_hardware = ShownHardware()
        self.first_process_id: int | None = None
        """The command's own, if it is not the one that a new sandbox gives."""
        self.clock_set_back = timedelta(0)
        """How far behind the command's clock really is, once it has started."""
        self.run = run
        self.environments = environments
        self.options = options
        self.may_nest = options.sandbox and options.allows_nesting and run.seal.predicate.made_user_namespace
        """Whether the command may make a sandbox of its own inside ours."""
        self.writer = TreeWriter(top, options.limits.disk_bytes)
        self.prefix = from_os(str(top)) if self.sees_top else ""
        """What the command sees in front of each sealed path, in portable text."""
        self.hostname = re.sub(r"[^A-Za-z0-9._-]", "-", run.seal.predicate.receipt.hostname or "sealcase")[:63]

    @staticmethod
    @abstractmethod
    def require_fair_run(run: SealedRun, source: BlobSource) -> None:
        """Raises unless this kind of isolation works here, and can rerun this run safely and fairly."""

    @staticmethod
    @abstractmethod
    def require_fair_replay(replay: "Replay", root: str) -> None:
        """Raises `Blocked` if the recorded replies would lead the command out of its copy of the workspace `root`."""

    @abstractmethod
    def add_software(self) -> None:
        """Makes the system and the Python environments available in the copy."""

    @abstractmethod
    def is_taken(self, path: str) -> bool:
        """Tells whether that software decides what is at a path, so that no sealed file may be written there."""

    @abstractmethod
    def connect(self, proxy: "Proxy") -> int:
        """Lets the next command reach a proxy, and returns the port on 127.0.0.1 at which it will find it."""

    def share(self, folder: Path) -> str:
        """Lets the next command read a folder of ours, which is no part of its result. Returns its path there."""
        return str(folder)

    @abstractmethod
    def start(self, command: list[str], variables: dict[str, str], streams: Streams) -> Child:
        """Starts a command in the copy, in the sealed run's working folder."""

    def restore(self, source: BlobSource) -> None:
        """Fills the copy: first the software, and then the sealed files around it."""
        run = self.run
        # A sealed link on the way to a mount would redirect that mount, so no sealed file comes before this.
        self.add_software()
        for folder in (run.context.root, run.context.cwd, run.context.home, *run.places.temp_folders):
            if not self.is_taken(folder):
                self.writer.make_folder(folder)
        restore_machine(
            run,
            self.writer,
            source,
            self.is_taken,
            at_own_paths=not self.sees_top,
            on_todays_clock=self.wanted_clock is None,
            for_witness=self.options.witness,
        )
        for environment in self.environments:
            if environment.sealed is None:
                for path in environments_named(run):
                    self.writer.make_link(path, self.prefix + environment.path)
        restore_outlines(run, self.writer)
        if run.seal.predicate.files.order:
            self.listing_order = source.read(run.seal.predicate.files.order)
        for folder in ("/tmp", "/var/tmp", "/dev/shm"):
            os.chmod(self.writer.real_path(folder), 0o1777)

    def finish(self) -> None:
        """Does to the copy what must come after the last write to it, and before the command."""
        if not self.sees_top:
            take_away_rights(self.run.seal.predicate.files.refusals, self.writer, self.is_taken)

    def moved_folders(self) -> dict[str, str]:
        """Maps each folder that the command sees under another path than the sealed run did to that sealed path."""
        if not self.prefix:
            return {}
        context = self.run.context
        return {to_os(self.prefix + path): to_os(path) for path in {context.root, context.home, context.tmpdir} - {"/"}}

    def with_sealed_paths(self, output: bytes) -> bytes:
        """Spells the paths in a command's output as the sealed run would have."""
        return output.replace(os.fsencode(to_os(self.prefix)), b"")
