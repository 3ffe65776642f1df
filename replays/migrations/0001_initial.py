import django.db.models.deletion
import uuid
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('seals', '0001_initial'),
        ('teams', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Worker',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200, unique=True)),
                ('seen_at', models.DateTimeField()),
                ('sandbox_problem', models.TextField(blank=True)),
                ('takes_reruns', models.BooleanField(help_text='It has a sandbox, or the operator lets it work without one.')),
            ],
        ),
        migrations.CreateModel(
            name='Rerun',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('uid', models.UUIDField(default=uuid.uuid4, unique=True)),
                ('scheduled', models.BooleanField(help_text='False if someone asked for it, and it then counts in no rate.')),
                ('asked_by', models.CharField(blank=True, max_length=200)),
                ('created_at', models.DateTimeField()),
                ('state', models.CharField(choices=[('queued', 'Queued'), ('running', 'Running'), ('done', 'Done')], default='queued', max_length=16)),
                ('due_at', models.DateTimeField()),
                ('attempt', models.PositiveIntegerField(default=0, help_text='How often it was claimed. It fences out a lost worker.')),
                ('errors', models.PositiveIntegerField(default=0)),
                ('worker', models.CharField(blank=True, max_length=200)),
                ('started_at', models.DateTimeField(null=True)),
                ('lease_until', models.DateTimeField(null=True)),
                ('finished_at', models.DateTimeField(null=True)),
                ('day', models.DateField(help_text='The UTC day on which it finished.', null=True)),
                ('verdict', models.CharField(blank=True, max_length=16)),
                ('body', models.BinaryField(help_text='The report, or while it waits, that of its last error.', null=True)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='reruns', to='seals.run')),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='reruns', to='teams.team')),
            ],
            options={
                'indexes': [models.Index(condition=models.Q(('state', 'queued')), fields=['team', 'scheduled', 'due_at'], name='rerun_queue'), models.Index(condition=models.Q(('state', 'running')), fields=['lease_until'], name='rerun_lease'), models.Index(fields=['team', 'started_at'], name='rerun_started'), models.Index(fields=['team', 'created_at'], name='rerun_created'), models.Index(fields=['team', 'day'], name='rerun_day')],
                'constraints': [models.UniqueConstraint(condition=models.Q(('scheduled', True), models.Q(('state', 'done'), _negated=True)), fields=('run',), name='one_open_scheduled_rerun')],
            },
        ),
    ]
