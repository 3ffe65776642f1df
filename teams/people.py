"""Finds a person's account by its name, and gives it a role."""

from django.contrib.auth.models import User

from teams.models import Team


def account_like(name: str) -> User | None:
    """Returns the account with this name, or else one whose name differs from it only in case."""
    exact = User.objects.filter(username=name).first()
    if exact:
        return exact
    # SQLite knows the case of ASCII letters alone.
    return next((user for user in User.objects.iterator() if user.username.casefold() == name.casefold()), None)


def give_role(team: Team, person: User, role: str) -> None:
    """Gives a role by hand, so that it stays whatever groups the person leaves."""
    team.memberships.update_or_create(user=person, defaults={"role": role, "group": "", "role_by_hand": ""})
