"""Checks the claims of earlier runs. A doubted one enters the queue unless a lead has resolved it, but raises no alert."""

from contextlib import suppress
from typing import Any

from django.db import migrations

from sealcase.errors import FormatError
from sealcase.format.documents.parse import parse_seal
from seals.changes import BLOCK

_AT_ONCE = 500


def check_claims(apps: Any, editor: Any) -> None:
    runs = apps.get_model("seals", "Run").objects
    note = apps.get_model("seals", "PendingRecount")
    claiming = runs.filter(purged_at=None).exclude(claim="").order_by("pk").values_list("pk", "team", "seal_id")
    blocks: set[tuple[int, int]] = set()
    after = 0
    while batch := list(claiming.filter(pk__gt=after)[:_AT_ONCE]):
        after = batch[-1][0]
        owners = {pk: (team, seal_id) for pk, team, seal_id in batch}
        resolutions = apps.get_model("seals", "Resolution").objects.filter(run__in=list(owners))
        resolved = set(resolutions.values_list("run", flat=True))
        documents = apps.get_model("seals", "Document").objects.filter(run__in=list(owners))
        for pk, body in documents.values_list("run", "body").iterator(20):
            team, seal_id = owners[pk]
            # A run whose seal is damaged stays unchecked.
            with suppress(FormatError):
                seal = parse_seal(bytes(body), 1 << 30)
                check = seal.claim_check
                if seal.id == seal_id and check.reason:
                    queued = check.is_doubted and pk not in resolved
                    runs.filter(pk=pk).update(claim_check=check.result, claim_reason=check.reason, claim_queued=queued)
                    blocks.add((team, pk // BLOCK))
    note.objects.bulk_create([note(team_id=team, block=block) for team, block in blocks], batch_size=_AT_ONCE)


class Migration(migrations.Migration):
    dependencies = [("seals", "0017_claim_checks")]
    operations = [migrations.RunPython(check_claims, migrations.RunPython.noop)]
