"""`inspect` and `mark`."""

import json
import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beltsort.cli.common import ConfigOption, JsonOption

if TYPE_CHECKING:
    from beltsort.jobs.inspect import InspectedPhoto

app = typer.Typer()
log = logging.getLogger(__name__)


class Check(StrEnum):
    morphology = "morphology"
    scratch = "scratch"


GoldenOption = Annotated[
    Path | None,
    typer.Option(
        metavar="IMAGE_OR_DIR", description="Compare with a good picture; two folders pair up by file name."
    ),
]
LabelOption = Annotated[
    str | None,
    typer.Option("--label", metavar="LABEL", description="The kind of part. Default: recognise it."),
]


@app.command()
def inspect(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", description="A photo, or a folder of photos.")],
    golden: GoldenOption = None,
    check: Annotated[
        list[Check] | None, typer.Option(description="Run this check with nothing taught; may be repeated.")
    ] = None,
    label: LabelOption = None,
    heat_maps: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", file_okay=False, description="Where heat maps go. Default: data_dir/heat_maps."
        ),
    ] = None,
    as_json: JsonOption = False,
    config_file: ConfigOption = None,
) -> None:
    """Find defects in photos, and draw a heat map over each."""
    from beltsort.config import load_config
    from beltsort.jobs.inspect import HEAT_MAP_SUFFIX, choose_way, list_photos
    from beltsort.outputs import refuse_station_files
    from models.base.errors import BeltsortError
    from models.base.pictures import write_picture
    from models.base.progress import progress

    config = load_config(config_file)
    heat_maps = heat_maps or config.data_dir / "heat_maps"
    refuse_station_files(config, heat_maps)
    photos = list_photos(source)
    way = choose_way(config, source, golden, label, [each.value for each in check or ()])
    defective = unreadable = 0
    for path in progress(photos, "Inspecting"):
        try:
            finding = way.inspect(path)
        except BeltsortError as error:
            log.error("Not inspected: %s %s", error.cause, error.remedy)
            unreadable += 1
            continue
        defective += finding.score > 1
        name = path.relative_to(source) if source.is_dir() else path.name
        write_picture(heat_maps / f"{name}{HEAT_MAP_SUFFIX}", finding.heat_map())
        print(_as_json(path, finding) if as_json else _as_text(path, finding), flush=True)
    log.info("%d of %d photos are defective. Heat maps: %s", defective, len(photos) - unreadable, heat_maps)
    if unreadable:
        raise BeltsortError(f"{unreadable} photos were not inspected.", "Each is named above.")


@app.command()
def mark(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", description="Photos, with boxes in defects.csv or in VOC or YOLO files."
        ),
    ],
    bad: Annotated[
        bool, typer.Option("--bad", description="Every photo shows a bad part, and needs no box.")
    ] = False,
    golden: GoldenOption = None,
    label: LabelOption = None,
    config_file: ConfigOption = None,
) -> None:
    """Teach bad parts, and the kinds of defect that you marked."""
    from beltsort.config import load_config
    from beltsort.jobs.inspect import AgainstGoldens, WithModel, list_photos, pair_goldens, settings_for

    config, photos = load_config(config_file), list_photos(folder)
    if golden and bad:
        raise typer.BadParameter("--bad places the limit of taught parts, so it does not go with --golden.")
    if golden:
        way = AgainstGoldens(config, pair_goldens(photos, folder, golden), settings_for(config, label))
        kinds = ", ".join(way.learn_marks(folder))
        print(f"`inspect --golden` now names: {kinds}. For the kinds before: beltsort restore")
    else:
        stored = WithModel(config, photos, label).store_marks(folder, bad)
        print(f"Stored {stored} marked parts. Next: beltsort train")


def _as_json(path: Path, finding: InspectedPhoto) -> str:
    from dataclasses import asdict

    verdict = {"score": round(finding.score, 5), "defective": finding.score > 1, "label": finding.label}
    return json.dumps({"file": str(path), **verdict, "defects": [asdict(each) for each in finding.defects]})


def _as_text(path: Path, finding: InspectedPhoto) -> str:
    defects = [
        f"{each.kind} at {each.x + each.w // 2},{each.y + each.h // 2}"
        + ("" if each.length_mm is None else f" ({each.length_mm:g} mm)")
        for each in finding.defects
    ]
    verdict = "DEFECTIVE" if finding.score > 1 else "good"
    return f"{path}  {verdict}  {finding.score:.2f}  {'; '.join(defects)}".rstrip()
