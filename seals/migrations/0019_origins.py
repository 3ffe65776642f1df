from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('seals', '0018_earlier_claims'),
    ]

    operations = [
        migrations.AddField(
            model_name='run',
            name='agent',
            field=models.CharField(blank=True, db_default='', default='', max_length=200),
        ),
        migrations.AddField(
            model_name='run',
            name='branch',
            field=models.CharField(blank=True, db_default='', default='', max_length=200),
        ),
        migrations.AddField(
            model_name='run',
            name='model_names',
            field=models.JSONField(blank=True, db_default=[], default=list),
        ),
        migrations.AddField(
            model_name='run',
            name='pull_request',
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name='run',
            name='repository',
            field=models.CharField(blank=True, db_default='', default='', max_length=200),
        ),
        migrations.AddField(
            model_name='run',
            name='session',
            field=models.CharField(blank=True, db_default='', default='', max_length=200),
        ),
    ]
