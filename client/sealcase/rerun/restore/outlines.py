"""Makes `ls -l` say of a restored folder what it said of the sealed one, though what that held is not restored."""

import os
from contextlib import suppress

from sealcase.format.tree import FILE, FOLDER, LINK
from sealcase.rerun.restore.tree_writer import TreeWriter
from sealcase.rerun.sealed_run import SealedRun

_MAX_FOLDERS = 5000
_MAX_FILLED_BYTES = 64 << 20


def restore_outlines(run: SealedRun, writer: TreeWriter) -> None:
    """Gives restored folders their sealed times and link counts. Empty folders make up each count."""
    outlines = run.seal.predicate.files.outlines
    folders_left = _MAX_FOLDERS
    for outline in outlines[:_MAX_FOLDERS]:
        if not writer.has_folder(outline.path):
            continue
        folder = writer.real_path(outline.path)
        with suppress(OSError):
            links = os.lstat(folder).st_nlink
            # Some file systems don't count folders, and give each a link count of one.
            if links > 1:
                for number in range(min(outline.links - links, folders_left)):
                    os.mkdir(f"{folder}/.sealcase-stand-in-{number}")
                    folders_left -= 1
        with suppress(OSError):
            os.utime(folder, (outline.mtime, outline.mtime))
    if outlines:
        _fill_stand_ins(run, writer)


def _fill_stand_ins(run: SealedRun, writer: TreeWriter) -> None:
    """Writes zeros into the stand-in files, since a file that is only a hole adds nothing to a listing's `total`."""
    bytes_left = _MAX_FILLED_BYTES
    for path, entry in run.entries.items():
        is_stand_in = entry.kind not in (FILE, FOLDER, LINK) and writer.has_folder(path.rpartition("/")[0])
        if is_stand_in and path not in run.dummies and entry.size <= bytes_left:
            with suppress(OSError), open(os.open(writer.real_path(path), os.O_WRONLY | os.O_NOFOLLOW), "wb", 0) as file:
                status = os.fstat(file.fileno())
                # A file of git's, or a copy with dummies, may lie here in place of a stand-in.
                if "/.git/" in path or path in run.dummies:
                    continue
                bytes_left -= file.write(bytes(min(status.st_size, entry.size)))
                os.utime(file.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
