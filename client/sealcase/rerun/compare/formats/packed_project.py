"""Says what counts of the repositories and the bytecode in an archive. A rerun has neither byte for byte."""

import re
from collections.abc import Mapping

from sealcase.format.git_state import packed_refs
from sealcase.rerun.compare.formats.archive import Member

_IN_GIT = re.compile(r"((?:.*/)?\.git)(?:/(.*))?", re.DOTALL)
_BYTECODE = re.compile(r"(.*/|)__pycache__(?:/|/([^/.]+)\.[^/]+\.pyc)?", re.DOTALL)


def split(members: Mapping[str, Member]) -> tuple[dict[str, Member], dict[str, Member]]:
    """Returns the members that count, and the others.

    Each repository counts as one more member, which lists HEAD and the refs. Their ids are hashes of all its history.
    """
    counted = {}
    others = {}
    repositories: dict[str, dict[str, bytes]] = {}
    for name, member in members.items():
        in_git = _IN_GIT.fullmatch(name)
        if in_git and _has_readable_refs(members, in_git[1]):
            repositories.setdefault(in_git[1], {})[in_git[2] or ""] = member.data
            others[name] = member
        elif _follows_from_a_source(members, name):
            others[name] = member
        else:
            counted[name] = member
    for folder, files in repositories.items():
        # No other member has this name, since all that lie in the folder were taken out.
        counted[f"{folder}/(refs)"] = Member(_refs(files))
    return counted, others


def _has_readable_refs(members: Mapping[str, Member], folder: str) -> bool:
    # With a reftable, HEAD is a placeholder and the refs are in binary files. Those must then count themselves.
    return f"{folder}/HEAD" in members and f"{folder}/reftable/tables.list" not in members


def _follows_from_a_source(members: Mapping[str, Member], name: str) -> bool:
    bytecode = _BYTECODE.fullmatch(name)
    if bytecode is None:
        return False
    folder, module = bytecode.groups()
    return module is None or f"{folder}{module}.py" in members


def _refs(files: Mapping[str, bytes]) -> bytes:
    refs = packed_refs(files.get("packed-refs", b""))
    for name, data in files.items():
        # A folder has no bytes.
        if data and (name == "HEAD" or name.startswith("refs/")):
            refs[name.encode(errors="backslashreplace")] = data.strip()
    return b"".join(b"%b %b\n" % ref for ref in sorted(refs.items()))
