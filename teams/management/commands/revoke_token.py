import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.utils import timezone

from teams import setup, tokens


class Command(BaseCommand):
    help = "Revoke the token that is given on standard input."

    def handle(self, *args: Any, **options: Any) -> None:
        setup.migrate()
        token = tokens.find(sys.stdin.readline())
        if token is None:
            raise CommandError("Standard input holds no valid token. It may be revoked already.")
        token.revoked_at = timezone.now()
        token.save(update_fields=["revoked_at"])
        self.stdout.write(f"Revoked the {token} of team {token.team}.")
