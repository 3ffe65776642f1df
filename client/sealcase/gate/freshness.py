"""Whether a receipt still speaks of today's workspace."""

from collections.abc import Iterator
from datetime import timedelta

from sealcase.format.content import Content, Item, item_left, items_of
from sealcase.format.places import matcher
from sealcase.format.seal import Seal
from sealcase.gate.facts import Exit, Facts, Refusal, Trees, listed
from sealcase.gate.policy import Requirement
from sealcase.secrets.scanner import fingerprint

_CLOCK_SKEW = timedelta(minutes=5)


def stale(seal: Seal, wanted: Requirement, facts: Facts) -> Iterator[Refusal]:
    reasons = _signed(seal, wanted, facts) if seal.kind == "signed" else _plain(seal, facts)
    yield from reasons
    if wanted.max_age is not None:
        age = facts.now - seal.finished if seal.finished else None
        if age is None or age < -_CLOCK_SKEW:
            yield _stale("It gives no time at which it finished, or one in the future, so its age is unknown.")
        elif age.total_seconds() > wanted.max_age:
            allowed = timedelta(seconds=wanted.max_age)
            yield _stale(f"It is {timedelta(seconds=round(age.total_seconds()))} old, and {allowed} is allowed.")


def changed_by_run(seal: Seal, trees: Trees) -> list[str]:
    """The workspace's own files that the run changed or deleted."""
    before = items_of(trees.before)
    artifacts = (each for each in seal.predicate.artifact_seal if each.path in before)
    return [each.path for each in artifacts if not _is_same(before[each.path], item_left(each))]


def _plain(seal: Seal, facts: Facts) -> Iterator[Refusal]:
    workspace, head = facts.workspace, seal.predicate.receipt.git_head
    if workspace.head is None:
        yield _stale("A plain receipt is tied to its files only by a commit, and this workspace has none.")
    elif head != workspace.head:
        yield _stale(_other_commit(head, workspace.head))
    elif workspace.uncommitted:
        reason = (
            f"A plain receipt holds only on a clean tree, and these are uncommitted: {listed(workspace.uncommitted)}."
        )
        yield _stale(reason)


def _signed(seal: Seal, wanted: Requirement, facts: Facts) -> Iterator[Refusal]:
    predicate, workspace = seal.predicate, facts.workspace
    # The summary is only the signer's word. What a worker reran is the trees.
    summary = predicate.workspace_after if wanted.require != "witnessed" else None
    is_same = summary is not None and summary.content == workspace.digest
    trees = None if is_same else facts.trees(seal)
    if trees:
        differences = list(_differences(trees.left, workspace.content))
        is_same = not differences
        yield from differences
    elif not is_same:
        yield _stale("A file was edited, added or removed since. The seal's listings are not at hand to say which.")
    if wanted.same_commit and predicate.receipt.git_head != workspace.head:
        hint = " The files are the same: `same_commit = false` in the policy would accept that." * is_same
        yield _stale(_other_commit(predicate.receipt.git_head, workspace.head) + hint)
    if predicate.comparison.sealignore != workspace.sealignore:
        yield _stale(".sealignore has changed since, so other files are left out.")
    if unknown := [*workspace.unsealable, *(path for path, item in workspace.content.items() if not item.digest)]:
        yield Refusal(
            Exit.STALE, f"No seal can speak for these: {listed(unknown)}.", "Make them readable, or untrack them."
        )
    changed = summary.changed if summary else changed_by_run(seal, trees) if trees else ()
    relied_on = predicate.workspace_after.relied_on if predicate.workspace_after else ()
    may_change = matcher(wanted.may_change)
    if altered := [path for path in {*relied_on, *workspace.tracked.intersection(changed)} if not may_change(path)]:
        reason = f"The run itself changed or deleted {listed(altered)}, so it began with other files than these."
        yield _stale(f"{reason} If that is meant, the policy's `may_change` can list them.")
    if raced := [
        gap.subject for gap in predicate.gaps if gap.kind == "concurrent_change" and not may_change(gap.subject)
    ]:
        yield _stale(f"Something else changed {listed(raced)} while the command ran.")


def _differences(sealed: Content, today: Content) -> Iterator[Refusal]:
    found = {
        "Edited": [path for path in sealed.keys() & today.keys() if not _is_same(sealed[path], today[path])],
        "Added": list(today.keys() - sealed.keys()),
        "Removed": list(sealed.keys() - today.keys()),
    }
    return (_stale(f"{what} since: {listed(paths)}.") for what, paths in found.items() if paths)


def _is_same(sealed: Item, now: Item | None) -> bool:
    if now is None or sealed.mode != now.mode or not sealed.digest:
        return False
    return sealed.digest == now.digest or (len(sealed.digest) < 64 and sealed.digest == fingerprint(now.digest))


def _other_commit(sealed: str | None, head: str | None) -> str:
    return f"It was made on commit {(sealed or 'none')[:12]}, and HEAD is {(head or 'none')[:12]}."


def _stale(reason: str) -> Refusal:
    return Refusal(Exit.STALE, reason)
