from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('metrics', '0006_claims'),
        ('teams', '0009_folded_words'),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name='tally',
            name='one_tally',
        ),
        migrations.RemoveIndex(
            model_name='causetally',
            name='cause_block',
        ),
        migrations.RemoveIndex(
            model_name='causetally',
            name='cause_day',
        ),
        migrations.RemoveIndex(
            model_name='tally',
            name='tally_day',
        ),
        migrations.AddField(
            model_name='causetally',
            name='agent',
            field=models.CharField(blank=True, default='', max_length=200),
        ),
        migrations.AddField(
            model_name='causetally',
            name='branch',
            field=models.CharField(blank=True, default='', max_length=200),
        ),
        migrations.AddField(
            model_name='causetally',
            name='detail',
            field=models.SmallIntegerField(choices=[(0, 'None'), (1, 'By repository, branch, agent and first model'), (2, 'The same again, for each further model of a run')], default=0),
        ),
        migrations.AddField(
            model_name='causetally',
            name='model',
            field=models.CharField(blank=True, default='', max_length=200),
        ),
        migrations.AddField(
            model_name='causetally',
            name='repository',
            field=models.CharField(blank=True, default='', max_length=200),
        ),
        migrations.AddField(
            model_name='tally',
            name='agent',
            field=models.CharField(blank=True, default='', max_length=200),
        ),
        migrations.AddField(
            model_name='tally',
            name='branch',
            field=models.CharField(blank=True, default='', max_length=200),
        ),
        migrations.AddField(
            model_name='tally',
            name='detail',
            field=models.SmallIntegerField(choices=[(0, 'None'), (1, 'By repository, branch, agent and first model'), (2, 'The same again, for each further model of a run')], default=0),
        ),
        migrations.AddField(
            model_name='tally',
            name='model',
            field=models.CharField(blank=True, default='', max_length=200),
        ),
        migrations.AddField(
            model_name='tally',
            name='repository',
            field=models.CharField(blank=True, default='', max_length=200),
        ),
        migrations.AlterField(
            model_name='causetally',
            name='label',
            field=models.CharField(blank=True, help_text='Only runs with this label. Empty for all runs.', max_length=200),
        ),
        migrations.AddIndex(
            model_name='causetally',
            index=models.Index(fields=['team', 'block', 'label', 'detail', 'day'], name='cause_in_block'),
        ),
        migrations.AddIndex(
            model_name='causetally',
            index=models.Index(fields=['team', 'label', 'detail', 'day'], name='cause_on_day'),
        ),
        migrations.AddIndex(
            model_name='tally',
            index=models.Index(fields=['team', 'block', 'label', 'detail', 'day'], name='tally_in_block'),
        ),
        migrations.AddIndex(
            model_name='tally',
            index=models.Index(fields=['team', 'label', 'detail', 'day'], name='tally_on_day'),
        ),
    ]
