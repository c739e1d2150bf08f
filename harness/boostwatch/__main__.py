from boostwatch.cli import app

app(prog_name="boostwatch")
