from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('seals', '0007_damaged_blobs'),
    ]

    operations = [
        migrations.AddField(
            model_name='spent',
            name='misreads',
            field=models.IntegerField(db_default=0, help_text='Tries at which one of its blobs did not read sound.'),
        ),
    ]
