"""`replay`."""

from pathlib import Path
from typing import Annotated

import typer

from beltsort.cli.options import ConfigOption, PartsOption

app = typer.Typer()


@app.command()
def replay(
    video: Annotated[str, typer.Argument(metavar="VIDEO", help="A video, or a folder of its frames.")],
    config: ConfigOption = None,
    parts: PartsOption = None,
    annotate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a video with outlines and labels.")
    ] = None,
    expect: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Fail if the parts differ from this parts file.")
    ] = None,
    stages: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write pictures of each stage of the vision.")
    ] = None,
) -> None:
    """Run the line on a recording, at full speed, firing nothing."""
    from beltsort import replay as replaying
    from beltsort.config import load_config
    from beltsort.parts_file import read_parts
    from beltsort.regression import differences
    from models.base.errors import BeltsortError

    expected = read_parts(expect) if expect else []
    if expect and parts and parts.exists() and parts.samefile(expect):
        raise BeltsortError(f"Writing {parts} would destroy the expected parts.", "Choose another name.")
    replayed = replaying.replay(
        load_config(config), video, parts_file=parts, annotate=annotate, stages=stages
    )
    print(replaying.summarise(replayed))
    if expect:
        changed = differences(expected, replayed.records)
        print("", *changed, sep="\n")
        print(
            f"{len(changed)} differ from {expect}." if changed else f"All {len(expected)} are as in {expect}."
        )
        raise typer.Exit(1 if changed else 0)
