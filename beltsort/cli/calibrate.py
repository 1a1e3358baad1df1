"""`calibrate` and its sub-commands."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from beltsort.cli.options import ConfigOption
from models.base.errors import BeltsortError

Source = Annotated[
    str | None, typer.Argument(help="A clip, or another camera. Default: camera.source.", show_default=False)
]
Seconds = Annotated[
    float | None,
    typer.Option(min=0.1, max=3600, metavar="N", help="How long to watch. Default: 10 live, 60 of a clip."),
]
Speed = Annotated[
    float | None, typer.Option(min=1, max=20_000, metavar="MM_S", help="The belt's speed. Default: measured.")
]


def _millimetres(meaning: str, least: float = 0.1) -> Any:
    return typer.Option(min=least, max=5000, metavar="MM", help=meaning)


class _AllByDefault(TyperGroup):
    """Lets `calibrate clip.mp4` stand beside `calibrate roi`, and -c come before either."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        step = next((word for word in args if word in self.commands), None)
        if step:
            args.remove(step)
        if step or not {"-h", "--help"} & set(args):
            args.insert(0, step or "all")
        return super().parse_args(ctx, args)


class Forgettable(StrEnum):
    all = "all"
    gates = "gates"


app = typer.Typer(
    name="calibrate",
    cls=_AllByDefault,
    help="Set up the line from the camera or a clip. Alone, or with a clip, it does `all`.",
)


@app.command("all")
def everything(source: Source = None, seconds: Seconds = None, config_file: ConfigOption = None) -> None:
    """Do all that needs no help, and say what is left. Run the belt, with parts on it."""
    from beltsort.commissioning import picture
    from beltsort.commissioning.bench import open_bench

    with open_bench(config_file, source, seconds, anew=True) as bench:
        picture.calibrate_all(bench)
    print("\nWhat is left:", *picture.what_is_left(bench), sep="\n  ")


@app.command()
def roi(
    source: Source = None,
    box: Annotated[
        tuple[int, int, int, int] | None, typer.Option(metavar="X Y W H", help="Take this ROI, in pixels.")
    ] = None,
    seconds: Seconds = None,
    config_file: ConfigOption = None,
) -> None:
    """Find the moving belt and its direction, and mask out its rails."""
    from beltsort.commissioning import picture
    from beltsort.commissioning.bench import open_bench

    with open_bench(config_file, source, seconds, anew=True) as bench:
        picture.calibrate_roi(bench, box)


@app.command()
def lighting(source: Source = None, seconds: Seconds = None, config_file: ConfigOption = None) -> None:
    """Lock exposure, gain and white balance, and judge the light. Run the belt, with parts on it."""
    from beltsort.commissioning import picture
    from beltsort.commissioning.bench import open_bench

    with open_bench(config_file, source, seconds, locked=False) as bench:
        picture.calibrate_lighting(bench)


@app.command()
def focus(
    source: Source = None,
    seconds: Annotated[
        float | None, typer.Option(min=0.1, metavar="N", help="Default: until Ctrl-C.")
    ] = None,
    config_file: ConfigOption = None,
) -> None:
    """Show a live sharpness meter, for turning the lens."""
    from beltsort.commissioning.focus import show_focus
    from beltsort.config import load_config

    show_focus(load_config(config_file), source, seconds)


@app.command()
def scale(
    source: Source = None,
    length: Annotated[float | None, _millimetres("The length or diameter of the part on the belt.")] = None,
    board: Annotated[float | None, _millimetres("The side of a square of the printed board.")] = None,
    moved: Annotated[
        bool | None,
        typer.Option("--moved/--not-moved", help="Whether the camera or lens has moved since the last time."),
    ] = None,
    seconds: Seconds = None,
    config_file: ConfigOption = None,
) -> None:
    """Measure the scale, from a known part or the board. The board also corrects lens and tilt."""
    from beltsort.commissioning import scale as scaling
    from beltsort.commissioning.bench import open_bench

    if (length is None) == (board is None):
        raise BeltsortError(
            "The scale needs one known size.",
            "Give --length MM for a part on the belt, or --board MM for the one from `calibrate board`.",
        )
    with open_bench(config_file, source, seconds) as bench:
        if length:
            scaling.scale_by_part(bench, length, moved)
        elif board:
            scaling.scale_by_board(bench, board, moved)


@app.command()
def board(
    file: Annotated[Path, typer.Argument(help="The PDF to write.")] = Path("board.pdf"),
    square: Annotated[float, typer.Option(min=1, max=100, metavar="MM", help="The side of a square.")] = 15,
    config_file: ConfigOption = None,
) -> None:
    """Write the ChArUco board, to print for `scale`."""
    from calibration.board import board_pdf
    from models.base.files import write_atomic

    if file.suffix.lower() != ".pdf":
        raise BeltsortError(
            "The board is a PDF, so that it prints true to size.", "Give a name that ends in .pdf."
        )
    write_atomic(file, board_pdf(square))
    print(
        f"Print {file} at 100%, lay it flat on the belt, and run: beltsort calibrate scale --board {square:g}"
    )


@app.command()
def gate(
    name: Annotated[
        str | None, typer.Argument(help="Default: every gate, nearest first.", show_default=False)
    ] = None,
    source: Source = None,
    trial: Annotated[
        bool, typer.Option("--trial", help="Fire it at passing parts, and set its lead. Asks first.")
    ] = False,
    early: Annotated[float | None, _millimetres("It opens this much too early: correct its lead.", 0)] = None,
    late: Annotated[float | None, _millimetres("It opens this much too late: correct its lead.", 0)] = None,
    speed: Speed = None,
    config_file: ConfigOption = None,
) -> None:
    """Measure a gate's distance by jogging one part to it. A clip must end with the part standing there."""
    from beltsort.commissioning import gates
    from beltsort.commissioning.bench import open_bench

    if trial + (early is not None) + (late is not None) > 1:
        raise BeltsortError("--trial, --early and --late do not go together.", "Give one of them.")
    late_mm = -early if early is not None else late
    with open_bench(config_file, source, None) as bench:
        chosen = gates.choose_gates(
            bench.config, name, one=trial or late_mm is not None or not bench.footage.live
        )
        if trial:
            gates.trial(bench, chosen[0])
        elif late_mm is not None:
            gates.correct_lead(bench, chosen[0], late_mm, speed)
        else:
            gates.jog(bench, chosen)


@app.command()
def undo(config_file: ConfigOption = None) -> None:
    """Go back to the calibration before the last change. A second undo returns."""
    from beltsort.cli.reminders import remind_to_reload
    from beltsort.config import load_config
    from edge.calibration import restore_calibration

    config = load_config(config_file)
    restored = restore_calibration(config.calibration_dir)
    print(f"The calibration is now {restored.name or 'empty'}.")
    remind_to_reload(config, any_recipe=True)


@app.command()
def forget(
    what: Annotated[Forgettable, typer.Argument(help="Everything, or the gates' distances and leads.")],
    config_file: ConfigOption = None,
) -> None:
    """Drop what was measured, and go by the config alone."""
    from beltsort.calibrating import store
    from beltsort.cli.reminders import remind_to_reload
    from beltsort.config import load_config
    from edge.calibration import Calibration, load_calibration

    config = load_config(config_file)
    kept = Calibration() if what == "all" else load_calibration(config.calibration_dir).but(gates={})
    if not store(config, kept):
        print("There was nothing to forget.")
        return
    print("Forgotten. Each gate is now at its distance_mm in the config. To go back: beltsort calibrate undo")
    remind_to_reload(config, any_recipe=True)
