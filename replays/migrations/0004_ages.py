from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('replays', '0003_witnesses'),
    ]

    operations = [
        migrations.AddField(
            model_name='rerun',
            name='age_days',
            field=models.FloatField(help_text="The day of the team's schedule that it was queued for.", null=True),
        ),
    ]
