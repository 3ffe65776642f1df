"""Says what a seal hands a witness beside the workspace's own files. Only the agent vouches for those things.

The gate asks the policy about each of them. A server has no policy, and calls no run `witnessed` if one could be code.
The seal may be written by hand: these rules look at what a worker is given, and never at what the seal says was read.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from sealcase.format.content import items_of
from sealcase.format.digest import EMPTY
from sealcase.format.paths import absolute_path, is_within, parents, seal_name
from sealcase.format.places import SYSTEM_FOLDERS
from sealcase.format.predicate import Context, EnvSnapshot, Predicate
from sealcase.format.tree import FILE, FOLDER, LINK, UNREAD, Entry
from sealcase.format.variables import is_allow_listed
from sealcase.gate.facts import Trees
from sealcase.store.source import BlobSource

HARMLESS = re.compile(r"/etc/(?:localtime|timezone|inputrc)|.*/\.pytest_cache/v/cache/(?:nodeids|lastfailed|stepwise)")
"""No program runs these, and pytest chooses no tests by them unless its command line says so."""
_CODE_AND_SETTINGS = (".py", ".ini", ".cfg", ".toml", ".js", ".cjs", ".mjs", ".ts", ".sh", "akefile")
"""Endings of names. The last is that of `Makefile`, `makefile` and `GNUmakefile`."""
_PYTEST_TEMP = re.compile(r"/pytest-of-[^/]+/pytest-(?:current\Z|\d+(?:/|\Z))")
_DATA = re.compile(r"\.(?:[ct]sv|jsonl?|txt|log|md|parquet|arrow|npy|db|sqlite3?|xlsx|pdf|png|jpe?g)\Z")
# Tools keep their settings and their packages here, and even a text file can have them load code.
_AMONG_SOFTWARE = re.compile(r"(?:^|/)(?:\.|node_modules/|[^/]+-packages/|[^/]+\.(?:dist|egg)-info/|package\.json\Z)")
_LOADS_CODE = re.compile(
    r"(?:LD|DYLD|PYTEST|NODE|BASH|GIT|CARGO|RUSTC|JAVA|JDK|_JAVA|XDG|GEM|LUA)_(?!ENV\Z).+|(?:PERL|RUBY|MAKE|MAVEN).+"
    r"|PYTHON(?!UNBUFFERED|DONTWRITEBYTECODE|IOENCODING|UTF8).+|(?i:npm_config_).+|(?:CLASS|GO|C|LIBRARY_)PATH"
    r"|.*(?:FLAGS|OPTS)|ENV|SHELL|HOME|ZDOTDIR|CC|CXX"
)


def read_trees(predicate: Predicate, source: BlobSource) -> Trees:
    """Reads a seal's listings, but for `left`. Raises `BlobError` when `source` lacks one."""

    def listing(tree: str | None) -> Mapping[str, Entry]:
        return source.listing(tree) if tree else {}

    def file_paths(tree: str | None) -> frozenset[str]:
        return frozenset(f"/{name}" for name, entry in listing(tree).items() if entry.kind != FOLDER)

    loose = [listing(python.loose_files) for python in predicate.env_snapshot.pythons]
    return Trees(
        before=listing(predicate.env_snapshot.workdir),
        left={},
        loose=tuple(name for files in loose for name in items_of(files)),
        state={f"/{name}": entry for name, entry in listing(predicate.files.state).items()},
        read=file_paths(predicate.files.inputs),
        dummies=file_paths(predicate.files.dummies),
    )


def software_from_seal(
    predicate: Predicate, trees: Trees, copied_packages: Iterable[str], *, with_packages: bool
) -> list[str]:
    """Names all that a witness took from the seal and that could be code, or could have code loaded.

    `with_packages` says that it rebuilt the Python environments, as it does unless it has a toolchain's.
    """
    context = predicate.context
    assert context
    snapshot = predicate.env_snapshot
    programs = _folders((snapshot.env or {}).get("PATH"), context)
    files = [path for path in files_beyond(predicate, trees) if not _is_data(path, trees, programs, context.root)]
    found = {seal_name(path, context.root) for path in files if not HARMLESS.fullmatch(path)}
    found.update(name for name in snapshot.env_listed if not is_allow_listed(name) and _LOADS_CODE.fullmatch(name))
    found.update(name for name, _ in search_paths(snapshot.env or {}, context, trees))
    if with_packages:
        found.update(patched_packages(snapshot), own_packages(snapshot), copied_packages, trees.loose)
    return sorted(found)


def files_beyond(predicate: Predicate, trees: Trees) -> list[str]:
    """Returns the ignored and outside paths that can bear on a worker's result, and the copies with dummies."""
    context = predicate.context
    assert context
    programs = _folders((predicate.env_snapshot.env or {}).get("PATH"), context)
    return [
        *(path for path in trees.state if _is_used(path, trees, programs, context.root)),
        *(f"{absolute_path(git.path, context.root)}/.git" for git in predicate.files.git if git.beyond),
        *trees.dummies,
    ]


def seen_paths(predicate: Predicate, trees: Trees) -> list[str]:
    """Returns the paths that a worker finds although they give it no bytes, and that no change under review shows.

    Those are the ignored and outside files that the run only looked at, and the folders that hold nothing else.
    """
    context = predicate.context
    assert context
    root = context.root
    entries = {**trees.state, **{absolute_path(name, root): entry for name, entry in trees.before.items()}}
    given = {root, context.cwd, context.home, context.tmpdir, *files_beyond(predicate, trees)}
    given.update(absolute_path(name, root) for name, entry in trees.before.items() if entry.kind != FOLDER)
    given.update(f"{absolute_path(git.path, root)}/.git" for git in predicate.files.git)
    given.update(python.prefix for python in predicate.env_snapshot.pythons)
    # The run needs the folders that it writes into.
    given.update(posixpath.dirname(absolute_path(file.path, root)) for file in predicate.artifact_seal)
    given.update(path for path in trees.state if _is_in_old_pytest_temp(path, root))
    folders = set(map(posixpath.dirname, given))
    given.update(folders, *map(parents, folders))
    return sorted(entries.keys() - given)


def seen_names(predicate: Predicate, trees: Trees) -> list[str]:
    """Names `seen_paths` as a policy lists them: a folder ends with a slash, and is left out if it holds another."""
    assert predicate.context
    paths = seen_paths(predicate, trees)
    holders = set(map(posixpath.dirname, paths))
    names = []
    for path in paths:
        name = seal_name(path, predicate.context.root)
        entry = trees.before.get(name) or trees.state[path]
        if path not in holders:
            names.append(f"{name}/" if entry.kind == FOLDER else name)
    return names


def patched_packages(snapshot: EnvSnapshot) -> list[str]:
    return [package.name for package in snapshot.packages if package.source == "patched" or package.removed]


def own_packages(snapshot: EnvSnapshot) -> list[str]:
    """Returns the packages that no index holds."""
    unpublished = [package for package in snapshot.packages if package.source not in ("index", "patched")]
    return [package.name for package in unpublished if package.files or package.used]


def search_paths(
    variables: Mapping[str, str | None], context: Context, trees: Trees
) -> Iterator[tuple[str, list[str]]]:
    """Yields `PATH` and `PYTHONPATH`, each with its folders through which sealed files could pass for software."""
    programs = [seal_name(folder, context.root) for folder in _folders(variables.get("PATH"), context)]
    own = [name for name in programs if _holds_own_files(name, trees)]
    if own:
        yield "PATH", own
    # Python imports from any file that is a zip, so a module path can turn data into code.
    modules = _folders(variables.get("PYTHONPATH"), context) - {context.root}
    if modules:
        yield "PYTHONPATH", [seal_name(folder, context.root) for folder in modules]


def _is_data(path: str, trees: Trees, program_folders: set[str], root: str) -> bool:
    entry = trees.state.get(path)
    if entry is None or entry.kind == LINK or entry.mode & 0o111 or posixpath.dirname(path) in program_folders:
        return False
    name = seal_name(path, root)
    is_the_systems = any(is_within(name, folder) for folder in (*SYSTEM_FOLDERS, "/etc"))
    return _DATA.search(name) is not None and not _AMONG_SOFTWARE.search(name) and not is_the_systems


def _is_used(path: str, trees: Trees, program_folders: set[str], root: str) -> bool:
    """Tells whether an ignored or outside file can bear on a worker's result."""
    entry = trees.state[path]
    if entry.kind == FOLDER:
        return False
    if entry.kind == FILE and entry.ref != EMPTY:
        return True
    folder = posixpath.dirname(path)
    # The rest have no bytes to give. But an empty program exits 0, and an empty module or settings file hides another.
    if folder in program_folders and (entry.kind == LINK or entry.mode & 0o111):
        return True
    if _is_in_old_pytest_temp(path, root):
        return False
    return entry.kind != UNREAD or path in trees.read or (not entry.size and path.endswith(_CODE_AND_SETTINGS))


def _is_in_old_pytest_temp(path: str, root: str) -> bool:
    """Tells whether a path lies in the temp folder of an earlier run of pytest, which the next one clears away."""
    is_near_root = is_within(path, root) or is_within(root, posixpath.dirname(path))
    return _PYTEST_TEMP.search(path) is not None and not is_near_root


def _folders(search_path: str | None, context: Context) -> set[str]:
    """Returns the folders of a search path, as absolute paths."""
    if not search_path:
        return set()
    parts = search_path.split(":")
    return {"/" + posixpath.normpath(posixpath.join(context.cwd, part)).lstrip("/") for part in parts}


def _holds_own_files(name: str, trees: Trees) -> bool:
    """Tells whether a folder is one of the workspace, or is reached through one of its links."""
    entries = map(trees.before.get, (name, *parents(name)))
    return name == "." or name in trees.before or any(entry and entry.kind == LINK for entry in entries)
