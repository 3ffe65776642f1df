"""A sandbox whose system is the sealed one. It shows no file of this machine."""

from sealcase.format.paths import is_within
from sealcase.format.places import SYSTEM_FOLDERS
from sealcase.format.report import SEALED
from sealcase.rerun.isolation.mounts import Mounts
from sealcase.rerun.isolation.sandbox import Sandbox


class SealedSandbox(Sandbox):
    """Mounts nothing: the system's files are among the run's entries, and are restored like any others."""

    system = SEALED

    def mount_software(self) -> Mounts:
        return Mounts(self.writer, holes=())

    def read_only_folders(self) -> list[str]:
        """Every restored file belongs to the run's user, who could not write to the system unless it was root."""
        context = self.run.context
        if context.uid == 0:
            return []
        own = (context.root, context.cwd, context.home, context.tmpdir)
        # A mount refuses with another error than the run met. There, the modes of the refusing paths do its work.
        refusing = [refusal.path for refusal in self.run.seal.predicate.files.refusals]
        folders = filter(self.writer.has_folder, (*SYSTEM_FOLDERS, "/etc"))
        return [folder for folder in folders if not any(is_within(path, folder) for path in (*own, *refusing))]
