import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('seals', '0020_earlier_origins'),
        ('teams', '0011_needs'),
    ]

    operations = [
        migrations.CreateModel(
            name='Need',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('holder', models.CharField(max_length=64)),
                ('needed', models.CharField(max_length=64)),
            ],
        ),
        migrations.AddField(
            model_name='remains',
            name='has_more_keepers',
            field=models.BooleanField(db_default=False, default=False, help_text='Counting them stopped short.'),
        ),
        migrations.AddField(
            model_name='run',
            name='is_indexed',
            field=models.BooleanField(db_default=False, default=False, help_text='See `seals.retention.needs`.'),
        ),
        migrations.AddIndex(
            model_name='run',
            index=models.Index(condition=models.Q(('is_indexed', False)), fields=['team', 'id'], name='run_unindexed'),
        ),
        migrations.AddField(
            model_name='need',
            name='team',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='teams.team'),
        ),
        migrations.AddIndex(
            model_name='need',
            index=models.Index(fields=['team', 'holder'], name='need_holder'),
        ),
        migrations.AddIndex(
            model_name='need',
            index=models.Index(fields=['team', 'needed'], name='need_needed'),
        ),
    ]
