"""`check`."""

import typer

from beltsort.cli.calibrate import Source, Speed
from beltsort.cli.options import ConfigOption

app = typer.Typer()


@app.command()
def check(source: Source = None, speed: Speed = None, config_file: ConfigOption = None) -> None:
    """Check the config, camera, model, port and timing. Says what to fix, and never fires a gate."""
    from beltsort.commissioning import check as checking
    from beltsort.config import load_config
    from calibration.findings import table

    failures = 0
    for finding in checking.check(load_config(config_file), source, speed):
        print(table([finding]), flush=True)
        failures += finding.verdict == "fail"
    print(f"\n{failures} to fix." if failures else "\nReady: beltsort run")
    raise typer.Exit(1 if failures else 0)
