import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('teams', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Tally',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('block', models.BigIntegerField()),
                ('day', models.DateField()),
                ('runs', models.IntegerField(default=0)),
                ('covered', models.IntegerField(default=0)),
                ('late', models.IntegerField(default=0)),
                ('never_rerun', models.IntegerField(default=0)),
                ('needs_reverification', models.IntegerField(default=0)),
                ('artifacts', models.BigIntegerField(default=0)),
                ('unmatched', models.BigIntegerField(default=0)),
                ('reproduced', models.IntegerField(default=0)),
                ('changed', models.IntegerField(default=0)),
                ('failed', models.IntegerField(default=0)),
                ('blocked', models.IntegerField(default=0)),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='tallies', to='teams.team')),
            ],
            options={
                'indexes': [models.Index(fields=['team', 'day'], name='tally_day')],
                'constraints': [models.UniqueConstraint(fields=('team', 'block', 'day'), name='one_tally')],
            },
        ),
    ]
