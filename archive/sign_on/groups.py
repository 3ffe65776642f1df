"""Gives people the roles that their teams grant to the provider's groups, and takes them away again.

A person has the higher of two roles: the one that a lead gave them by hand, and the best that a group gives them.
"""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from archive.members.grants import grants_of
from teams import audit
from teams.models import Action, GroupRole, Identity, Role, Team

SIGN_IN_LASTS = timedelta(hours=12)
"""After this the provider is asked again, and so a group that someone left stops counting."""

_ACTOR = "single sign-on"
_RANKS = {"": 0, Role.AUDITOR.value: 1, Role.LEAD.value: 2}


def follow_groups(identity: Identity) -> None:
    """Brings a person's roles in all teams up to their groups. Call it in a transaction."""
    groups = set(identity.groups)
    granting = {team for team, group in GroupRole.objects.values_list("team", "group") if group in groups}
    granted = set(identity.user.memberships.exclude(group="").values_list("team", flat=True))
    # In one order, so that two sign-ins can't wait for each other's locks.
    for team in Team.objects.filter(pk__in=granting | granted).order_by("pk"):
        _follow(team.locked(), identity)


def apply_to_members(team: Team) -> None:
    """Applies a change of a team's groups at once, to those who rest on one and those who are still signed in."""
    through_groups = team.memberships.exclude(group="").values("user")
    affected = Q(user__in=through_groups) | Q(signed_in_at__gt=timezone.now() - SIGN_IN_LASTS)
    groups = set(team.group_roles.values_list("group", flat=True))
    members = set(through_groups.values_list("user", flat=True))
    for identity in Identity.objects.filter(affected).select_related("user"):
        if identity.user_id in members or not groups.isdisjoint(identity.groups):
            _follow(team, identity)


def _follow(team: Team, identity: Identity) -> None:
    member = team.memberships.filter(user=identity.user).first()
    before = member.role if member else ""
    by_hand = member.role_by_hand if member and member.group else before
    role = by_hand
    group = ""
    for grant in team.group_roles.order_by("group"):
        if grant.group in identity.groups and _RANKS[grant.role] > _RANKS[role]:
            role = grant.role
            group = grant.group
    if role:
        fields = {"role": role, "group": group, "role_by_hand": by_hand if group else ""}
        team.memberships.update_or_create(user=identity.user, defaults=fields)
    elif member:
        member.delete()
    if role == before:
        return
    name = identity.user.username
    said = f"{name} is now {role}" if role else f"{name} has left the team"
    if group:
        said += f", through the group {group}"
    elif member:
        said += f", as the group {member.group} no longer gives them a role"
    audit.record(team, _ACTOR, Action.CHANGED, "members", f"{said}.")
    if before == Role.LEAD:
        # A copy of a token or a link would outlast the access that has just ended.
        for made in list(grants_of(team, name)):
            if made.option.is_ticked:
                made.end(_ACTOR)
