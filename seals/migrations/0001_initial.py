import django.db.models.deletion
import seals.models
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('teams', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('seal_id', models.CharField(max_length=64)),
                ('kind', models.CharField(max_length=16)),
                ('signer', models.CharField(blank=True, help_text='The id of the key that signed it.', max_length=64)),
                ('posted_by', models.CharField(blank=True, max_length=200)),
                ('received_at', models.DateTimeField()),
                ('claim', models.TextField(blank=True)),
                ('command', models.TextField()),
                ('labels', models.JSONField(default=dict)),
                ('hostname', models.TextField(blank=True)),
                ('git_head', models.TextField(blank=True)),
                ('workdir', models.CharField(blank=True, max_length=64)),
                ('exit_code', models.BigIntegerField(null=True)),
                ('outcome', models.TextField()),
                ('finished_at', models.DateTimeField(help_text='When it arrived, if the seal gives no time or one in the future.')),
                ('day', models.DateField()),
                ('late', models.BooleanField(help_text='It arrived on a later day than it finished.')),
                ('counted', models.BooleanField(help_text='False for a fork, which counts in no metric.')),
                ('lacks', models.CharField(blank=True, help_text='What its snapshot lacks, joined by commas.', max_length=100)),
                ('complete_at', models.DateTimeField(help_text='When the last of its files arrived.', null=True)),
                ('why_not_rerunnable', models.TextField(blank=True)),
                ('lot', models.FloatField(default=seals.models.draw_lot)),
                ('scheduled_at', models.DateTimeField(help_text='When the schedule last queued a rerun.', null=True)),
                ('next_rerun_at', models.DateTimeField(null=True)),
                ('conclusion', models.CharField(choices=[('unverified', 'Unverified'), ('verified', 'Verified'), ('needs_reverification', 'Needs re-verification'), ('accepted', 'Accepted'), ('withdrawn', 'Withdrawn'), ('superseded', 'Superseded')], default='unverified', max_length=32)),
                ('flaky', models.BooleanField(default=False)),
                ('last_verdict', models.CharField(blank=True, help_text='Of the latest rerun that was no error.', max_length=16)),
                ('has_reproduced', models.BooleanField(default=False)),
                ('difference', models.CharField(blank=True, help_text='A digest of how its last mismatch differed.', max_length=64)),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='runs', to='teams.team')),
            ],
        ),
        migrations.CreateModel(
            name='Document',
            fields=[
                ('run', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, related_name='document', serialize=False, to='seals.run')),
                ('body', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='Awaited',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64)),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='teams.team')),
                ('run', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='awaited', to='seals.run')),
            ],
        ),
        migrations.CreateModel(
            name='Artifact',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(blank=True, max_length=64)),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='teams.team')),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='artifacts', to='seals.run')),
            ],
        ),
        migrations.CreateModel(
            name='Input',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='inputs', to='seals.run')),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='teams.team')),
            ],
        ),
        migrations.CreateModel(
            name='Member',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('group', models.CharField(max_length=64)),
                ('digest', models.CharField(max_length=64)),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='teams.team')),
            ],
        ),
        migrations.CreateModel(
            name='Resolution',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('conclusion', models.CharField(choices=[('unverified', 'Unverified'), ('verified', 'Verified'), ('needs_reverification', 'Needs re-verification'), ('accepted', 'Accepted'), ('withdrawn', 'Withdrawn'), ('superseded', 'Superseded')], max_length=32)),
                ('note', models.TextField()),
                ('resolved_by', models.CharField(max_length=200)),
                ('resolved_at', models.DateTimeField(auto_now_add=True)),
                ('run', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='resolutions', to='seals.run')),
            ],
        ),
        migrations.CreateModel(
            name='Blob',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64)),
                ('size', models.BigIntegerField()),
                ('key', models.CharField(max_length=200)),
                ('offset', models.BigIntegerField(null=True)),
                ('length', models.IntegerField(null=True)),
                ('state', models.CharField(choices=[('held', 'Held'), ('lost', 'Lost'), ('corrupt', 'Corrupt')], default='held', max_length=16)),
                ('stored_at', models.DateTimeField(auto_now_add=True)),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='teams.team')),
            ],
            options={
                'indexes': [models.Index(fields=['key'], name='blob_object')],
                'constraints': [models.UniqueConstraint(fields=('team', 'digest'), name='one_blob_per_team')],
            },
        ),
        migrations.CreateModel(
            name='Change',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('block', models.BigIntegerField()),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='teams.team')),
            ],
            options={
                'indexes': [models.Index(fields=['team', 'block'], name='change_block')],
            },
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['team', 'id'], name='run_newest'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['team', 'day'], name='run_day'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(fields=['team', 'conclusion', 'id'], name='run_conclusion'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('next_rerun_at__isnull', False)), fields=['team', 'next_rerun_at'], name='run_due'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('complete_at', None)), fields=['received_at'], name='run_incomplete'),
        ),
        migrations.AddConstraint(
            model_name='run',
            constraint=models.UniqueConstraint(fields=('team', 'seal_id'), name='one_run_per_seal'),
        ),
        migrations.AddIndex(
            model_name='awaited',
            index=models.Index(fields=['team', 'digest'], name='awaited_digest'),
        ),
        migrations.AddConstraint(
            model_name='awaited',
            constraint=models.UniqueConstraint(fields=('run', 'digest'), name='awaited_once'),
        ),
        migrations.AddIndex(
            model_name='artifact',
            index=models.Index(fields=['team', 'digest'], name='artifact_digest'),
        ),
        migrations.AddIndex(
            model_name='input',
            index=models.Index(fields=['team', 'digest'], name='input_digest'),
        ),
        migrations.AddIndex(
            model_name='member',
            index=models.Index(fields=['team', 'digest'], name='member_digest'),
        ),
        migrations.AddConstraint(
            model_name='member',
            constraint=models.UniqueConstraint(fields=('team', 'group', 'digest'), name='one_member'),
        ),
    ]
