"""`calibrate` with its sub-commands, and `check`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from beltsort.cli.common import ConfigOption, remind_to_reload
from models.base.errors import BeltsortError

Source = Annotated[
    str | None,
    typer.Argument(description="A clip, or another camera. Default: camera.source.", show_default=False),
]
Seconds = Annotated[
    float | None,
    typer.Option(
        ge=0.1, le=3600, metavar="N", description="How long to watch. Default: 10 live, 60 of a clip."
    ),
]
Speed = Annotated[
    float | None,
    typer.Option(ge=1, le=20_000, metavar="MM_S", description="The belt's speed. Default: measured."),
]


def _millimetres(meaning: str, least: float = 0.1) -> Any:
    return typer.Option(ge=least, le=5000, metavar="MM", description=meaning)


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
    parts = "parts"


steps = typer.Typer(
    name="calibrate",
    cls=_AllByDefault,
    description="Set up the line from the camera or a clip. Alone, or with a clip, it does `all`.",
)
app = typer.Typer()
app.add_typer(steps)


@steps.command("all")
def everything(source: Source = None, seconds: Seconds = None, config_file: ConfigOption = None) -> None:
    """Do all that needs no help, and say what is left. Run the belt, with parts on it."""
    from beltsort.jobs.commission import picture
    from beltsort.jobs.commission.session import open_session

    with open_session(config_file, source, seconds, anew=True) as session:
        picture.calibrate_all(session)
    print("\nWhat is left:", *picture.what_is_left(session), sep="\n  ")


@steps.command()
def roi(
    source: Source = None,
    box: Annotated[
        tuple[int, int, int, int] | None,
        typer.Option(metavar="X Y W H", description="Take this ROI, in pixels."),
    ] = None,
    seconds: Seconds = None,
    config_file: ConfigOption = None,
) -> None:
    """Find the moving belt and its direction, and mask out its rails."""
    from beltsort.jobs.commission import picture
    from beltsort.jobs.commission.session import open_session

    with open_session(config_file, source, seconds, anew=True) as session:
        picture.calibrate_roi(session, box)


@steps.command()
def parts(
    source: Source = None,
    part: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y,W,H",
            description="A box round one part, in pixels of the whole frame. Give one to three. "
            "With none, it picks some.",
        ),
    ] = None,
    frame: Annotated[
        int, typer.Option(ge=0, metavar="N", description="The frame that the boxes are in, counted from 0.")
    ] = 0,
    seconds: Seconds = None,
    config_file: ConfigOption = None,
) -> None:
    """Learn what the parts look like. For a belt that is crowded, tilted or amid machinery."""
    from beltsort.jobs.commission.parts import calibrate_parts, parse_box
    from beltsort.jobs.commission.session import open_session

    boxes = [parse_box(text) for text in part or ()]
    with open_session(config_file, source, seconds) as session:
        calibrate_parts(session, boxes, frame)


@steps.command()
def lighting(source: Source = None, seconds: Seconds = None, config_file: ConfigOption = None) -> None:
    """Lock exposure, gain and white balance, and judge the light. Run the belt, with parts on it."""
    from beltsort.jobs.commission import picture
    from beltsort.jobs.commission.session import open_session

    with open_session(config_file, source, seconds, locked=False) as session:
        picture.calibrate_lighting(session)


@steps.command()
def focus(
    source: Source = None,
    seconds: Annotated[
        float | None, typer.Option(ge=0.1, metavar="N", description="Default: until Ctrl-C.")
    ] = None,
    config_file: ConfigOption = None,
) -> None:
    """Focus the lens. One with a motor is set and locked; for any other, it shows a sharpness meter."""
    from beltsort.config import load_config
    from beltsort.jobs.commission.picture import show_focus

    show_focus(load_config(config_file), source, seconds)


@steps.command()
def scale(
    source: Source = None,
    length: Annotated[float | None, _millimetres("The length or diameter of the part on the belt.")] = None,
    board: Annotated[float | None, _millimetres("The side of a square of the printed board.")] = None,
    moved: Annotated[
        bool | None,
        typer.Option(
            "--moved/--not-moved", description="Whether the camera or lens has moved since the last time."
        ),
    ] = None,
    seconds: Seconds = None,
    config_file: ConfigOption = None,
) -> None:
    """Measure the scale, from a known part or the board. The board also corrects lens and tilt."""
    from beltsort.jobs.commission import scale as scaling
    from beltsort.jobs.commission.session import open_session

    if (length is None) == (board is None):
        raise BeltsortError(
            "The scale needs one known size.",
            "Give --length MM for a part on the belt, or --board MM for the one from `calibrate board`.",
        )
    with open_session(config_file, source, seconds) as session:
        if length:
            scaling.scale_by_part(session, length, moved)
        elif board:
            scaling.scale_by_board(session, board, moved)


@steps.command()
def board(
    file: Annotated[Path, typer.Argument(description="The PDF to write.")] = Path("board.pdf"),
    square: Annotated[
        float, typer.Option(ge=1, le=100, metavar="MM", description="The side of a square.")
    ] = 15,
    config_file: ConfigOption = None,
) -> None:
    """Write the ChArUco board, to print for `scale`."""
    from beltsort.config import load_config
    from beltsort.outputs import BOARD, check_output
    from calibration.scale import board_pdf
    from models.base.files import write_atomic

    if file.suffix.lower() != ".pdf":
        raise BeltsortError(
            "The board is a PDF, so that it prints true to size.", "Give a name that ends in .pdf."
        )
    check_output(load_config(config_file), file, BOARD)
    write_atomic(file, board_pdf(square))
    print(
        f"Print {file} at 100%, lay it flat on the belt, and run: beltsort calibrate scale --board {square:g}"
    )


@steps.command()
def gate(
    name: Annotated[
        str | None, typer.Argument(description="Default: every gate, nearest first.", show_default=False)
    ] = None,
    source: Source = None,
    trial: Annotated[
        bool, typer.Option("--trial", description="Fire it at passing parts, and set its lead. Asks first.")
    ] = False,
    early: Annotated[float | None, _millimetres("It opens this much too early: correct its lead.", 0)] = None,
    late: Annotated[float | None, _millimetres("It opens this much too late: correct its lead.", 0)] = None,
    speed: Speed = None,
    config_file: ConfigOption = None,
) -> None:
    """Measure a gate's distance by jogging one part to it. A clip must end with the part standing there."""
    from beltsort.jobs.commission import gates
    from beltsort.jobs.commission.session import open_session

    if trial + (early is not None) + (late is not None) > 1:
        raise BeltsortError("--trial, --early and --late do not go together.", "Give one of them.")
    late_mm = -early if early is not None else late
    with open_session(config_file, source, None) as session:
        chosen = gates.choose_gates(
            session.config, name, one=trial or late_mm is not None or not session.footage.live
        )
        if trial:
            gates.trial(session, chosen[0])
        elif late_mm is not None:
            gates.correct_lead(session, chosen[0], late_mm, speed)
        else:
            gates.jog(session, chosen)


@steps.command()
def undo(
    name: Annotated[
        str | None, typer.Argument(description="Any earlier one, by its name in calibration/history.")
    ] = None,
    config_file: ConfigOption = None,
) -> None:
    """Go back to the calibration before the last change. A second undo returns."""
    from beltsort.config import load_config
    from edge.calibration import restore_calibration

    config = load_config(config_file)
    restored = restore_calibration(config.calibration_dir, name)
    print(f"The calibration is now {restored.name or 'empty'}.")
    remind_to_reload(config, any_recipe=True)


@steps.command()
def forget(
    what: Annotated[
        Forgettable,
        typer.Argument(description="Everything; the gates' distances and leads; or the parts' look."),
    ],
    config_file: ConfigOption = None,
) -> None:
    """Drop what was measured, and go by the config alone."""
    from beltsort.config import load_config
    from beltsort.jobs.commission.session import store
    from edge.calibration import Calibration, load_calibration

    config = load_config(config_file)
    dropped: dict[str, Any] = {"gates": {}} if what == "gates" else {"scene": None}
    kept = Calibration() if what == "all" else load_calibration(config.calibration_dir).but(**dropped)
    if not store(config, kept):
        print("There was nothing to forget.")
        return
    gates = "" if what == "parts" else " Each gate is now at its distance_mm in the config."
    print(f"Forgotten.{gates} To go back: beltsort calibrate undo")
    remind_to_reload(config, any_recipe=True)


@app.command()
def check(
    source: Source = None,
    speed: Speed = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE", description="Also write a text for a bug report, with no secret in it."),
    ] = None,
    config_file: ConfigOption = None,
) -> None:
    """Check the config, machine, camera, model, port and timing. Says what to fix, and never fires a gate."""
    from beltsort.config import load_config
    from beltsort.jobs.commission import check as checking
    from beltsort.jobs.commission.bug_report import bug_report
    from beltsort.outputs import BUG_REPORT, check_output
    from calibration.findings import as_text, failure
    from models.base.files import write_atomic

    config, findings = None, []
    try:
        config = load_config(config_file)
    except BeltsortError as error:
        if not report:
            raise
        findings.append(failure("config", error))
        print(as_text(findings))
    if report:
        check_output(config, report, BUG_REPORT)
    for finding in checking.check(config, source, speed) if config else ():
        print(as_text([finding]), flush=True)
        findings.append(finding)
    if report:
        write_atomic(report, bug_report(config, findings).encode(errors="replace"))
        print(f"Wrote {report}. It names your paths, labels and hosts, and holds no password or token.")
    failures = sum(finding.verdict == "fail" for finding in findings)
    print(f"\n{failures} to fix." if failures else "\nReady: beltsort run")
    raise typer.Exit(1 if failures else 0)
