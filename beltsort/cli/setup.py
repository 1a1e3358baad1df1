"""`demo`, `init`, `cameras` and `record`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from beltsort.cli.common import ConfigOption
from models.base.errors import BeltsortError

app = typer.Typer()
TEMPLATE = Path(__file__).parents[1] / "config_template.yaml"


@app.command()
def demo(
    config: ConfigOption = None,
    live: Annotated[
        bool, typer.Option("--live", description="Go on sorting, and serve the operator's page.")
    ] = False,
    output: Annotated[Path, typer.Option(metavar="FOLDER", description="Where its files go.")] = Path(
        "demo-output"
    ),
) -> None:
    """Teach, train and sort on a simulated belt. Of your config it takes only the `web` section."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its matrices are small: more threads only spin
    from beltsort.config import load_config
    from beltsort.jobs.demo import run_demo

    print(run_demo(output, load_config(config).web, live))


@app.command()
def init(config: ConfigOption = None) -> None:
    """Write a commented config.yaml."""
    from models.base.files import write_atomic

    file, text = config or Path("config.yaml"), TEMPLATE.read_bytes()
    if file.exists() and file.read_bytes() != text:
        raise BeltsortError(f"{file} is already there.", "Edit it, or name another file with --config.")
    write_atomic(file, text)
    print(f"Wrote {file}. Set camera.source in it, then run: beltsort calibrate")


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
    file: Annotated[Path, typer.Argument(description="The new video file, such as shift.avi.")],
    seconds: Annotated[
        float | None,
        typer.Option(ge=0.01, le=1e6, metavar="N", description="Stop after this long. Default: at Ctrl-C."),
    ] = None,
    lossy: Annotated[bool, typer.Option("--lossy", description="JPEG frames: a far smaller file.")] = False,
    config_file: ConfigOption = None,
) -> None:
    """Record the camera for replay. It keeps every pixel, capture time and encoder reading."""
    from beltsort.config import load_config
    from beltsort.jobs.commission import footage

    done = footage.record(load_config(config_file), file, seconds, lossy=lossy)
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
