"""`sealcase-server create_user`"""

import sys
from argparse import BooleanOptionalAction
from getpass import getpass
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction
from django.db.models import F

from sealcase.format.text import decode_text, printable, shortened
from sealcase_web.migrating import migrate
from teams import audit, people, setup
from teams.models import Action, Identity, Role, Team


class Command(BaseCommand):
    help = "Add a person to a team, or make them an admin. For a name that exists, set only what is given."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--team", metavar="SLUG")
        parser.add_argument("--role", choices=[Role.AUDITOR.value, Role.LEAD.value])
        parser.add_argument("--admin", action=BooleanOptionalAction, help="whether they can make teams in the pages")
        parser.add_argument("--password-stdin", action="store_true", help="read the password from standard input")

    def handle(self, *args: Any, **options: Any) -> None:
        if bool(options["team"]) != bool(options["role"]) or not (options["team"] or options["admin"] is not None):
            raise CommandError("Give both --team and --role, or --admin, or all three.")
        migrate()
        name = User.normalize_username(options["name"])
        user = people.account_like(name) or User(username=name)
        if user.username != name:
            raise CommandError(f"There is an account named {user.username}. Use that spelling, or another name.")
        gets_password = options["password_stdin"] or not user.pk
        if gets_password and settings.SSO_ONLY:
            raise CommandError("Passwords are switched off. Have the person sign in first, and name their account.")
        if gets_password:
            user.set_password(_password(options["password_stdin"]))
        try:
            user.clean_fields()
        except ValidationError as error:
            raise CommandError(f"{name!r} can't name a person. {' '.join(error.messages)}") from None
        with transaction.atomic():
            user.save()
            if gets_password:
                self._disconnect(user)
            if options["admin"] is not None:
                self._set_admin(user, options["admin"])
            if options["team"]:
                self._give_role(user, setup.team_named(options["team"]), options["role"])

    def _disconnect(self, user: User) -> None:
        """Takes an account from SSO, as when the provider is gone. A password must not keep what a group gave."""
        if not Identity.objects.filter(user=user).delete()[0]:
            return
        said = f"{user.username} has a password in place of SSO, and no longer the roles of their groups."
        audit.record_everywhere(user, audit.OPERATOR, said)
        through_groups = user.memberships.exclude(group="")
        through_groups.filter(role_by_hand="").delete()
        through_groups.update(role=F("role_by_hand"), group="", role_by_hand="")
        self.stdout.write(said)

    def _set_admin(self, user: User, is_admin: bool) -> None:
        User.objects.filter(pk=user.pk).update(is_staff=is_admin)
        said = f"{user.username} is {'now' if is_admin else 'not'} an admin."
        audit.record(None, audit.OPERATOR, Action.CHANGED, "accounts", said)
        self.stdout.write(said)

    def _give_role(self, user: User, team: Team, role: str) -> None:
        name = user.username
        people.give_role(team, user, role)
        audit.record(team, audit.OPERATOR, Action.CHANGED, "members", f"{name} is now {role}")
        self.stdout.write(f"{name} is now in team {team}, as {role}.")
        made = [*team.tokens.filter(made_by=name), *team.shares.filter(shared_by=name)]
        in_force = [str(each) for each in made if each.state == "active"]  # type: ignore[attr-defined]
        if in_force and role != Role.LEAD:
            self.stdout.write(printable(f"These still work, until a lead revokes them: {shortened(in_force)}."))


def _password(from_stdin: bool) -> str:
    if from_stdin:
        try:
            password = decode_text(sys.stdin.buffer.readline()).rstrip("\r\n")
        except UnicodeDecodeError:
            raise CommandError("The password can't be read as text. Pipe it in as UTF-8.") from None
    elif sys.stdin.isatty():
        password = getpass()
        if getpass("Password again: ") != password:
            raise CommandError("The two passwords differ.")
    else:
        raise CommandError("A new person needs a password. Pipe it in, with --password-stdin.")
    if not password:
        raise CommandError("The password is empty.")
    return password
