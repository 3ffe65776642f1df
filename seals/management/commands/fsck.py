import json
from dataclasses import asdict
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from seals.fsck import find_faults
from seals.models import Blob, Run
from teams import setup
from teams.models import Team


class Command(BaseCommand):
    help = "Check every stored seal and blob against its hash. Exits 1 if any is lost or corrupt."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--team", metavar="SLUG", help="check only this team")
        parser.add_argument("--json", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        setup.migrate()
        teams = Team.objects.filter(slug=options["team"]) if options["team"] else Team.objects.all()
        if options["team"] and not teams:
            raise CommandError(f"There is no team {options['team']!r}.")
        try:
            faults = [fault for team in teams for fault in find_faults(team)]
        except OSError as error:
            raise CommandError(f"The check did not finish, because the store did not answer: {error}") from None
        seals, blobs = Run.objects.filter(team__in=teams).count(), Blob.objects.filter(team__in=teams).count()
        if options["json"]:
            self.stdout.write(json.dumps({"seals": seals, "blobs": blobs, "faults": list(map(asdict, faults))}))
        else:
            for fault in faults:
                self.stdout.write(f"{fault.team}: {fault.kind} {fault.digest} is {fault.state}")
            self.stdout.write(f"Seals: {seals:,}. Blobs: {blobs:,}. Damaged: {len(faults):,}.")
        if faults:
            raise CommandError("Some evidence is damaged. Upload it again, or restore it from a backup.")
