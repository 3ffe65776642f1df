import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('seals', '0023_earlier_sessions'),
        ('teams', '0011_needs'),
    ]

    operations = [
        migrations.CreateModel(
            name='ChunkList',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=200, unique=True)),
                ('digest', models.CharField(max_length=64)),
                ('is_finished', models.BooleanField(default=False, help_text='Its upload has ended, and takes no more chunks.')),
                ('active_at', models.DateTimeField(help_text='When its upload last made progress.')),
                ('body_digest', models.CharField(max_length=64)),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='teams.team')),
                # Last, since SQLite reads through a long value to reach the columns behind it.
                ('body', models.BinaryField(help_text='In the format of `sealcase.store.chunk_list`.')),
            ],
        ),
        migrations.CreateModel(
            name='ChunkUse',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64)),
                ('chunk_list', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='uses', to='seals.chunklist')),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='teams.team')),
            ],
        ),
        migrations.CreateModel(
            name='Chunk',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('digest', models.CharField(max_length=64)),
                ('size', models.BigIntegerField()),
                ('key', models.CharField(max_length=200)),
                ('offset', models.BigIntegerField(null=True)),
                ('length', models.IntegerField(null=True)),
                ('state', models.CharField(choices=[('held', 'Held'), ('lost', 'Lost'), ('corrupt', 'Corrupt')], default='held', max_length=16)),
                ('team', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='teams.team')),
            ],
            options={
                'indexes': [models.Index(fields=['key'], name='chunk_object')],
                'constraints': [models.UniqueConstraint(fields=('team', 'digest'), name='one_chunk_per_team')],
            },
        ),
        migrations.AddIndex(
            model_name='chunklist',
            index=models.Index(fields=['team', 'digest'], name='chunk_list_digest'),
        ),
        migrations.AddIndex(
            model_name='chunkuse',
            index=models.Index(fields=['team', 'digest'], name='chunk_use_digest'),
        ),
    ]
