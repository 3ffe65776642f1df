import django.db.models.deletion
from django.db import migrations, models

_RESULTS = [(name, name.capitalize()) for name in ("supported", "contradicted", "unsupported", "unchecked")]


class Migration(migrations.Migration):
    dependencies = [("seals", "0016_word_indexes")]
    operations = [
        migrations.AddField(
            "run",
            "claim_check",
            models.CharField(choices=_RESULTS, db_default="unchecked", default="unchecked", max_length=16),
        ),
        migrations.AddField(
            "run",
            "claim_reason",
            models.TextField(blank=True, db_default="", default="", help_text="Completes “The claim …”."),
        ),
        migrations.AddField(
            "run",
            "claim_queued",
            models.BooleanField(
                db_default=False, default=False, help_text="Its claim is doubted, and no lead has resolved it."
            ),
        ),
        migrations.AddIndex("run", models.Index(fields=["team", "claim_check", "id"], name="run_claim_check")),
        migrations.AddIndex(
            "run", models.Index(condition=models.Q(claim_queued=True), fields=["team", "id"], name="run_claim_queued")
        ),
        migrations.CreateModel(
            "UnannouncedClaim",
            [
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("run", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="seals.run")),
            ],
        ),
    ]
