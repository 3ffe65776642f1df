from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("metrics", "0005_snapshots")]
    operations = [
        migrations.AddField("tally", name, models.IntegerField(db_default=0, default=0))
        for name in ("claims_supported", "claims_contradicted", "claims_unsupported")
    ]
