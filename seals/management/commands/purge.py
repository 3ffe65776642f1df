"""`sealcase-server purge`"""

from collections.abc import Iterable
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from sealcase.format.text import printable, shortened
from sealcase_web.migrating import migrate
from sealcase_web.problems import Problem
from seals.models import Keeper, PendingRepack, Run
from seals.retention.purge import forks_holding, purge
from seals.retention.sweep import NeedsUnknown, sweep
from seals.search.runs import find_run
from teams import audit
from teams.models import Team


class Command(BaseCommand):
    help = "Purge the runs that are named, and remove now every byte of the team that no run needs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("seals", nargs="*", metavar="SEAL")
        parser.add_argument("--team", required=True, metavar="SLUG")
        parser.add_argument("--reason", default="", help="for the audit trail")
        parser.add_argument(
            "--with-forks", action="store_true", help="also purge their forks, which hold their prompts"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        migrate()
        team = Team.objects.filter(slug=options["team"]).first()
        if team is None:
            raise CommandError("There is no such team.")
        if team.hold:
            raise CommandError(printable(f"The team is under a legal hold: {team.hold}"))
        try:
            runs = [find_run(team, name) for name in options["seals"]]
            forks = {
                fork: None for run in runs for fork in forks_holding(run, only_recording=False) if fork not in runs
            }
            if options["with_forks"]:
                runs += forks
            for run in runs:
                purge(run, audit.OPERATOR, options["reason"])
            removed = sweep(team, thorough=not runs)
        except (Problem, NeedsUnknown, OSError) as error:
            raise CommandError(printable(str(error))) from None
        self.stdout.write(f"Runs purged: {len(runs):,}. Files removed: {removed:,}.")
        if forks and not options["with_forks"]:
            self.stdout.write(f"These forks still hold their prompts: {_ids(forks)}. Add --with-forks to purge them.")
        for run in runs:
            keepers = [each.run for each in Keeper.objects.filter(remains__run=run).order_by("pk")]
            if keepers:
                self.stdout.write(f"Files of {run.seal_id[:12]} stay, since these runs need them: {_ids(keepers)}.")
        if PendingRepack.objects.filter(team=team, misreads__gt=0).exists():
            raise CommandError("Some removed bytes stay for now, in a pack beside a damaged file. Run fsck.")


def _ids(runs: Iterable[Run]) -> str:
    return shortened([run.seal_id[:12] for run in runs])
