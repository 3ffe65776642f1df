"""What the tracer hands back."""

from msgspec import Struct, field

from sealcase.capture.trace.file_log import FileLog
from sealcase.capture.trace.runner_watch import RunnerProcess
from sealcase.capture.trace.socket_log import SocketLog
from sealcase.capture.trace.timeline import Timeline

MAX_BIRTHS = 1000


class Trace(Struct):
    files: FileLog = field(default_factory=FileLog)
    sockets: SocketLog = field(default_factory=SocketLog)
    timeline: Timeline = field(default_factory=Timeline)
    executed: dict[str, None] = {}
    """Programs in the order of their first start, as the run spelled them."""
    births: list[int] = []
    """The ids of the run's first processes and threads, in the order in which they began."""
    test_runners: list[RunnerProcess] = []
    unlogged_packs: dict[str, str] = {}
    """Each pack of git's that a program read without noting which objects, with that program."""
    quota_readers: dict[str, set[str]] = {}
    """Each file that tells a control group's quota of processor time, with the programs that opened it."""
    inherited_pipes: set[str] = set()
    other_users: dict[str, str] = {}
    """Each user or group that a process switched to, such as `uid 100`, with that process's program."""
    unobserved: dict[str, str] = {}
    """Each program whose use of files could not all be seen, with the reason."""
    built_in_parallel: bool = False
    gave_files_away: bool = False
    made_user_namespace: bool = False
    may_have_missed_writes: bool = False
    failure: str | None = None
    """Why the run can't be sealed: tracing changed what the command did, or it lost track."""
    is_still_running: bool = False
    """Whether some of the command's processes outlive it."""
