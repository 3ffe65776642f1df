from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('teams', '0010_sign_on'),
    ]

    operations = [
        migrations.AddField(
            model_name='team',
            name='swept_up_to',
            field=models.BigIntegerField(db_default=0, default=0, help_text='The last blob judged for its age.'),
        ),
    ]
