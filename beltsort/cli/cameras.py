"""`cameras` and `record`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from beltsort.cli.options import ConfigOption

app = typer.Typer()


@app.command()
def cameras(config_file: ConfigOption = None) -> None:
    """List the attached cameras. Each has the name to write as camera.source."""
    from beltsort.config import load_config
    from edge.cameras.sources import attached

    found, problems = attached(load_config(config_file).camera)
    for camera in found:
        print(f"{camera.source}  {camera.description}")
    if not found:
        print("No camera is attached. Check its cable and power.")
    for problem in problems:
        print(problem, file=sys.stderr)


@app.command()
def record(
    file: Annotated[Path, typer.Argument(help="The new video file, such as shift.avi.")],
    seconds: Annotated[
        float | None,
        typer.Option(min=0.01, max=1e6, metavar="N", help="Stop after this long. Default: at Ctrl-C."),
    ] = None,
    lossy: Annotated[bool, typer.Option("--lossy", help="JPEG frames: a far smaller file.")] = False,
    config_file: ConfigOption = None,
) -> None:
    """Record the camera for replay. It keeps every pixel, capture time and encoder reading."""
    from beltsort.commissioning import recording
    from beltsort.config import load_config

    done = recording.record(load_config(config_file), file, seconds, lossy=lossy)
    megabytes = file.stat().st_size / 1e6
    print(
        f"{file}: {done.frames} frames in {done.seconds:.1f} s, {megabytes:.1f} MB, {done.dropped} dropped."
    )
    if done.dropped:
        print("To drop none, try a faster disk, --lossy, or a lower camera.fps.", file=sys.stderr)
    if file.suffix.lower() != ".avi":
        print(
            "It is an AVI file, whatever its name: some players need the name to end in .avi.",
            file=sys.stderr,
        )
