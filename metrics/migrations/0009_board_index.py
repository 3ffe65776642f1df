from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('metrics', '0008_recount'),
        ('teams', '0011_needs'),
    ]

    operations = [
        migrations.AddIndex(
            model_name='tally',
            index=models.Index(condition=models.Q(('block', -1), ('detail', 0)), fields=['team', 'label', 'day', 'runs', 'covered', 'late', 'never_rerun', 'needs_reverification', 'artifacts', 'unmatched', 'reproduced', 'changed', 'failed', 'blocked', 'claims_supported', 'claims_contradicted', 'claims_unsupported'], name='tally_on_board'),
        ),
    ]
