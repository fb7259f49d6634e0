from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("controlplane", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="run",
            name="scope",
            field=models.CharField(
                blank=True, db_default="", default="", help_text="What a live run watches", max_length=300
            ),
        ),
    ]
