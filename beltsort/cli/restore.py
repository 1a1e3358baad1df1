"""`restore`."""

import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from beltsort.cli.common import ConfigOption, remind_to_reload

app = typer.Typer()


@app.command()
def restore(
    number: Annotated[
        int | None, typer.Argument(metavar="NUMBER", description="What to bring back. Default: list them.")
    ] = None,
    config_file: ConfigOption = None,
) -> None:
    """Bring back removed or replaced samples, marks and models."""
    from beltsort.config import load_config
    from models.base.attic import Attic
    from models.base.tables import table

    config = load_config(config_file)
    attic = Attic(config.recipe_dir)
    if number is None:
        rows = [
            (box.number, time.strftime("%Y-%m-%d %H:%M", time.localtime(box.folder.stat().st_mtime)), what)
            for box in attic.boxes()
            if (what := _described(box.files))
        ]
        print(table(("Number", "When", "What"), rows) if rows else "Nothing was removed or replaced.")
        return
    files = attic.bring_back(number)
    print(f"Brought back {_described(files)}.")
    if attic.box:
        print(f"To undo this: beltsort restore {attic.box.number}")
    if any(file.parts[0] in ("samples", "marked") for file in files):
        print("To use the change: beltsort train")
    else:
        remind_to_reload(config)


def _described(files: list[Path]) -> str:
    parts = {file.parts[:3] for file in files if file.parts[0] == "samples" and len(file.parts) > 1}
    labels = Counter(part[1] for part in parts)
    others = Counter(file.parts[0] for file in files if file.parts[0] != "samples")
    return ", ".join(
        [
            *(f"{count} parts of {label}" for label, count in sorted(labels.items())),
            *(f"{count} marked parts" if name == "marked" else name for name, count in others.items()),
        ]
    )
