"""Keeps a branch as far from its upstream as it was, where the commits between them are not sealed."""

from sealcase.format.git_state import GitState, object_id


class StandIns:
    """Makes empty commits, marked as such, that stand for history that is not sealed."""

    def __init__(self, algorithm: str) -> None:
        self.objects: list[tuple[str, bytes]] = []
        self.refs: dict[str, str] = {}
        self.grafts: dict[str, str] = {}
        """The parent that git is to see for a commit."""
        self._algorithm = algorithm

    def add_upstream(self, state: GitState) -> None:
        """Puts the upstream branch as far from HEAD as it was."""
        upstream = state.upstream
        if upstream is None or state.head is None or upstream.ref in state.refs or upstream.ref in self.refs:
            return
        base = state.head
        if upstream.ahead:
            base = self._add_commits("", 1, "base")
            self.grafts[state.head] = self._add_commits(base, upstream.ahead - 1, "ahead")
        self.refs[upstream.ref] = self._add_commits(base, upstream.behind, "behind")

    def _add_commits(self, parent: str, count: int, side: str) -> str:
        """Adds a line of commits after `parent`, if there is one, and returns the id of the last."""
        tree = object_id(self._algorithm, "tree", b"").hex()
        self.objects.append(("tree", b""))
        who = "Sealcase <> 1 +0000"
        for _ in range(count):
            text = f"tree {tree}\n"
            if parent:
                text += f"parent {parent}\n"
            text += f"author {who}\ncommitter {who}\n\nStand-in for a commit that is not sealed ({side})\n"
            self.objects.append(("commit", text.encode()))
            parent = object_id(self._algorithm, "commit", text.encode()).hex()
        return parent
