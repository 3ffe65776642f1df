"""Rules for the paths in a seal. They are POSIX paths in portable text, whatever machine reads them."""

from sealcase.errors import FormatError
from sealcase.format.text import to_os


def is_name(name: str) -> bool:
    """Whether this is one step down a path, also once its escapes are undone."""
    name = to_os(name)
    return name not in ("", ".", "..") and "/" not in name and "\0" not in name


def check_path(path: str, field: str, *, absolute: bool | None = None) -> None:
    """Refuse a path that isn't in its shortest form, and so could lead somewhere other than it says."""
    if absolute is not None and path.startswith("/") != absolute:
        wanted = "an absolute path" if absolute else "a path inside the workspace"
        raise FormatError(f"expected {wanted}, got {path[:200]!r}", field=field, code="unsafe_path")
    if path != "/" and not all(map(is_name, path.removeprefix("/").split("/"))):
        raise FormatError(f"{path[:200]!r} has an empty, '.' or '..' step", field=field, code="unsafe_path")


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it. Both are absolute."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def seal_name(path: str, root: str) -> str:
    """An absolute path as a seal names it: relative inside the workspace, absolute elsewhere."""
    return (path[len(root) :].lstrip("/") or ".") if is_within(path, root) else path


def absolute_path(name: str, root: str) -> str:
    """The reverse of `seal_name`."""
    if name.startswith("/"):
        return name
    return root if name in ("", ".") else f"{root.rstrip('/')}/{name}"


def parents(path: str) -> list[str]:
    """The folders above a path, nearest first, without the root."""
    found = []
    while path := path.rpartition("/")[0]:
        found.append(path)
    return found
