from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from teams import setup, tokens
from teams.models import Role


class Command(BaseCommand):
    help = "Make an API token, and its team if needed. Prints only the token, which can't be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--team", required=True, metavar="SLUG")
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument("--name", default="", help="how the token is named beside what it did")

    def handle(self, *args: Any, **options: Any) -> None:
        setup.migrate()
        self.stdout.write(tokens.issue(setup.team_named(options["team"]), options["role"], options["name"][:100]))
