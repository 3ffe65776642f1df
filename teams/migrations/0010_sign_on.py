import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('teams', '0009_folded_words'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='membership',
            name='group',
            field=models.CharField(blank=True, db_default='', default='', help_text='That gives the role. Empty if a person did.', max_length=200),
        ),
        migrations.AddField(
            model_name='membership',
            name='role_by_hand',
            field=models.CharField(blank=True, choices=[('agent', 'Agent'), ('auditor', 'Auditor'), ('lead', 'Lead')], db_default='', default='', help_text='What is left without the group.', max_length=16),
        ),
        migrations.AlterField(
            model_name='auditevent',
            name='action',
            field=models.CharField(choices=[('changed', 'Changed'), ('resolved', 'Resolved'), ('asked', 'Asked for a rerun'), ('opened', 'Opened'), ('downloaded', 'Downloaded'), ('shared', 'Shared'), ('revoked', 'Revoked'), ('purged', 'Purged'), ('signed_in', 'Signed in')], max_length=16),
        ),
        migrations.AlterField(
            model_name='auditevent',
            name='team',
            field=models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='events', to='teams.team'),
        ),
        migrations.CreateModel(
            name='Identity',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(help_text='A hash of the issuer and the subject.', max_length=64, unique=True)),
                ('email', models.TextField(blank=True, help_text='Only if the provider has verified it.')),
                ('groups', models.JSONField(default=list)),
                ('signed_in_at', models.DateTimeField()),
                ('user', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='identity', to=settings.AUTH_USER_MODEL)),
            ],
        ),
        migrations.CreateModel(
            name='GroupRole',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('group', models.CharField(max_length=200)),
                ('role', models.CharField(choices=[('agent', 'Agent'), ('auditor', 'Auditor'), ('lead', 'Lead')], max_length=16)),
                ('team', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='group_roles', to='teams.team')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('team', 'group'), name='one_role_per_group')],
            },
        ),
    ]
