from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('teams', '0003_pages'),
    ]

    operations = [
        migrations.AlterField(
            model_name='event',
            name='action',
            field=models.CharField(choices=[('changed', 'Changed'), ('resolved', 'Resolved'), ('asked', 'Asked for a rerun'), ('opened', 'Opened'), ('downloaded', 'Downloaded'), ('shared', 'Shared'), ('revoked', 'Revoked'), ('purged', 'Purged')], max_length=16),
        ),
    ]
