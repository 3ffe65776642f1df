"""What the user asks `run` to do, and the context in which it happens."""

import os
import pwd
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from sealcase.config import CaptureLimits
from sealcase.errors import UsageError
from sealcase.format.paths import is_within
from sealcase.format.places import AGENT_FOLDERS, matcher
from sealcase.format.predicate import MAX_GROUPS, Comparison, Context, Tolerance
from sealcase.format.text import from_os, to_os
from sealcase.host.cpuid import describe_processor
from sealcase.host.hardware import Cores, count_cores, memory_bytes, processor_name
from sealcase.host.ignored_signals import ignored_signals
from sealcase.host.soft_limits import soft_limits
from sealcase.project_file import SEALIGNORE_FILE, compare_rules, read_text_file, sealignore_lines
from sealcase.workspace.git import workspace_root

_CACHE_VARIABLES = (
    "XDG_CACHE_HOME XDG_STATE_HOME UV_CACHE_DIR PIP_CACHE_DIR POETRY_CACHE_DIR PYTHONPYCACHEPREFIX MPLCONFIGDIR "
    "NUMBA_CACHE_DIR npm_config_cache NPM_CONFIG_CACHE YARN_CACHE_FOLDER GOCACHE CCACHE_DIR CARGO_HOME"
).split()


class RunRequest(Struct, frozen=True, kw_only=True):
    """A command to run in the current folder, with the options of `run`. Its strings are the operating system's."""

    arguments: tuple[str, ...]
    environ: Mapping[str, str]
    claim: str | None = None
    labels: dict[str, str] = {}
    model: str | None = None
    """The model that asked for the command."""
    allowed_variables: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    ignore_stdout: bool = False
    timeout: float | None = None
    trace: bool = True
    git_history: bool = False
    record: bool = False
    record_hosts: tuple[str, ...] = ()
    """Globs for the hosts whose traffic is recorded beside the providers'."""
    push: bool = True
    """False if the user wants the seal kept here for now."""
    team_patterns: Callable[[], Sequence[str]] = tuple
    """Returns what else to mask in a recording. It may ask a server, so it is called only if there is a recording."""
    own_files: tuple[str, ...] = ()
    """Absolute paths of files that Sealcase itself writes for this run."""
    limits: CaptureLimits = CaptureLimits()


def current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise UsageError("the current folder has been removed. Change into one that exists.") from None


def current_context(environ: Mapping[str, str]) -> Context:
    """Describes where and as whom a command would run now."""
    cwd = current_folder()
    # The only way to read the umask is to set it.
    umask = os.umask(0o077)
    os.umask(umask)
    user = environ.get("USER") or str(os.getuid())
    home = "/nonexistent"
    # In a container, the user may have no account.
    with suppress(KeyError):
        account = pwd.getpwuid(os.getuid())
        user = account.pw_name
        home = account.pw_dir
    system = os.uname()
    context = Context(
        root=from_os(workspace_root(cwd)),
        cwd=from_os(cwd),
        home=from_os(os.path.realpath(environ.get("HOME") or home)),
        tmpdir=from_os(os.path.realpath(environ.get("TMPDIR") or "/tmp")),
        user=from_os(user),
        uid=os.getuid(),
        gid=os.getgid(),
        groups=tuple(os.getgroups()[:MAX_GROUPS]),
        umask=umask,
        os=system.sysname.lower(),
        arch=system.machine,
        kernel=(from_os(system.release), from_os(system.version)),
        soft_limits=soft_limits(),
        ignored_signals=ignored_signals(),
        utc_offsets=(-time.timezone, -time.altzone),
    )
    return with_hardware(context, count_cores())


def with_hardware(context: Context, cores: Cores) -> Context:
    """Returns the context with this machine's processor and memory, and with these cores."""
    return structs.replace(
        context,
        processor=processor_name(),
        cpuid=describe_processor(),
        memory_bytes=memory_bytes(),
        cores=cores.online,
        usable_cores=cores.usable,
        physical_cores=cores.physical,
    )


def comparison_for(request: RunRequest, context: Context) -> Comparison:
    """Gathers the rules by which a rerun will be compared, from the options and from the project's files."""
    root = Path(to_os(context.root))
    rules = compare_rules(root)
    comparison = Comparison(
        exact=rules.exact,
        ignore_stdout=request.ignore_stdout,
        outputs=globs_from_root(request.outputs, context),
        ignore=tuple(map(from_os, rules.ignore)),
        mask=tuple(map(from_os, rules.mask)),
        tolerance=tuple(Tolerance(from_os(rule.path), rule.absolute, rule.relative) for rule in rules.tolerance),
        sealignore=sealignore_lines(read_text_file(root / SEALIGNORE_FILE)),
        caches=_moved_caches(request.environ, context),
    )
    _check_patterns(SEALIGNORE_FILE, comparison.sealignore)
    _check_patterns("--output", comparison.outputs)
    _check_patterns("sealcase.toml", comparison.ignore)
    return comparison


def _check_patterns(where: str, patterns: Sequence[str]) -> None:
    try:
        matcher(patterns)
    except ValueError as error:
        raise UsageError(f"{where}: {error}") from None


def _moved_caches(environ: Mapping[str, str], context: Context) -> tuple[str, ...]:
    """Returns the folders to which variables have moved a tool's cache."""
    places = [*((name, ".") for name in _CACHE_VARIABLES), *AGENT_FOLDERS]
    folders = {from_os(os.path.realpath(f"{environ[name]}/{below}")) for name, below in places if environ.get(name)}
    # A variable that names the temp folder or home itself doesn't make all that lies there a cache.
    too_wide = (context.root, context.home, context.tmpdir, "/tmp")
    return tuple(sorted(folder for folder in folders if not any(is_within(path, folder) for path in too_wide)))


def globs_from_root(globs: Iterable[str], context: Context) -> tuple[str, ...]:
    """Restates globs, as a shell would mean them here, from the workspace's root or else as absolute paths."""
    restated = []
    for glob in globs:
        path = from_os(os.path.normpath(os.path.join(to_os(context.cwd), os.path.expanduser(glob))))
        if not path.startswith(f"{context.root}/"):
            restated.append(path)
        elif context.cwd == context.root and "/" not in glob:
            # In git's syntax, a pattern without a slash matches in every folder.
            restated.append(from_os(glob))
        else:
            restated.append("." + path.removeprefix(context.root))
    return tuple(restated)
