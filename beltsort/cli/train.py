"""`train`, `export`, `evaluate` and `compare`."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beltsort.cli.common import ConfigOption, JsonOption, remind_of_routing, remind_to_reload

if TYPE_CHECKING:
    from beltsort.config import Config
    from models.evaluation.scores import LabelledPhotos, Scores
    from models.settings import FeatureSettings

app = typer.Typer()
ReportOption = Annotated[
    Path | None,
    typer.Option(
        "--report",
        metavar="FILE",
        dir_okay=False,
        description="The HTML report. Default: in data_dir/reports.",
    ),
]


@app.command()
def train(
    restore: Annotated[
        bool, typer.Option("--restore", description="Go back to the previous model instead.")
    ] = False,
    same_position: Annotated[
        bool,
        typer.Option(
            "--same-position", description="Samples with no scale were taken by the camera as it is now."
        ),
    ] = False,
    as_json: JsonOption = False,
    config_file: ConfigOption = None,
) -> None:
    """Train the model and the inspections on all samples."""
    from dataclasses import asdict

    from beltsort.config import load_config
    from beltsort.jobs.train import train_from
    from models.model import restore_model

    config = load_config(config_file)
    if restore:
        name = restore_model(config.model_file)
        print(json.dumps({"model": name}) if as_json else f"Restored {name}. The same command undoes this.")
    else:
        report = train_from(config, same_position)
        print(json.dumps(asdict(report)) if as_json else report)
    remind_of_routing(config)
    remind_to_reload(config)


@app.command()
def evaluate(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", description="Photos, as DIR/<label>/[<part>/]photo.")
    ],
    as_json: JsonOption = False,
    report: ReportOption = None,
    config_file: ConfigOption = None,
) -> None:
    """Score the trained model on labelled photos."""
    from beltsort.config import load_config
    from beltsort.jobs.train import read_labelled
    from models.evaluation.scores import score
    from models.model import load_model

    config = load_config(config_file)
    report = _report_file(config, report, "evaluate")
    model = load_model(config.model_file, config.classifier)
    cases = read_labelled(config, folder, model.surfaces, model.labels)
    file = config.classifier.deep.model or config.model_file
    result = score(model.name, model.recogniser, cases, file.stat().st_size)
    print(json.dumps(result.summary()) if as_json else _table([result]))
    if not as_json and (doubts := result.summary()["doubts"]):
        print("Unlabelled for: " + ", ".join(f"{doubt} {count}" for doubt, count in doubts.most_common()))
    _write_report(report, f"{model.name} on {folder}", [result], cases, config.classifier.features)


@app.command()
def compare(
    train_folder: Annotated[
        Path, typer.Argument(metavar="TRAIN", description="Photos, as TRAIN/<label>/[<part>/]photo.")
    ],
    test_folder: Annotated[
        Path, typer.Argument(metavar="TEST", description="Photos of other parts, laid out alike.")
    ],
    crops: Annotated[bool, typer.Option("--crops", description="The photos are already cut out.")] = False,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="METHOD", description="Such as hog-lbp/svm or cnn; may be repeated."),
    ] = None,
    as_json: JsonOption = False,
    report: ReportOption = None,
    config_file: ConfigOption = None,
) -> None:
    """Train and score methods side by side. The line's model is left alone."""
    from beltsort.config import load_config
    from beltsort.jobs.train import read_labelled
    from models.evaluation.methods import USUAL_METHODS, settings_for, try_method

    config = load_config(config_file)
    report = _report_file(config, report, "compare")
    names = [name.strip() for names in only or USUAL_METHODS for name in names.split(",")]
    methods = {name: settings_for(name, config.classifier, crops) for name in names}
    taught = read_labelled(config, train_folder, crops)
    tested = read_labelled(config, test_folder, crops, [case.label for case in taught])
    results = []
    for place, (name, settings) in enumerate(methods.items(), 1):
        print(f"Training {name}, {place} of {len(methods)}", file=sys.stderr)
        results.append(try_method(name, settings, taught, tested))
    print(json.dumps([result.summary() for result in results]) if as_json else _table(results))
    features = settings_for("svm", config.classifier, crops).features
    _write_report(report, f"Trained on {train_folder}, tested on {test_folder}", results, taught, features)


def _table(results: Sequence[Scores]) -> str:
    from models.base.tables import table
    from models.evaluation.report import summary_rows

    titles, *rows = summary_rows(results)
    return table(titles, rows)


def _report_file(config: Config, named: Path | None, command: str) -> Path:
    from beltsort.outputs import SCORES, check_output

    file = named or config.recipe_dir / "reports" / f"{command}.html"
    check_output(config, file, SCORES)
    return file


def _write_report(
    file: Path,
    title: str,
    results: Sequence[Scores],
    mapped: Sequence[LabelledPhotos],
    features: FeatureSettings,
) -> None:
    from models.base.files import write_atomic
    from models.evaluation.report import html_report

    write_atomic(file, html_report(title, results, mapped, features).encode(errors="replace"))
    print(f"Confusions, ROC curves and mistakes: {file}", file=sys.stderr)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", description="A new or empty folder.")],
    pictures: Annotated[
        int, typer.Option(ge=2, le=100_000, description="How many scenes to compose.")
    ] = 1000,
    config_file: ConfigOption = None,
) -> None:
    """Write the samples as a YOLO data set. Every box is filled in."""
    from beltsort.config import load_config
    from beltsort.outputs import refuse_station_files
    from models.base.files import naming
    from models.detectors.dataset import export_dataset
    from models.samples.store import SampleStore

    config = load_config(config_file)
    refuse_station_files(config, folder)
    store = SampleStore(config.samples_dir)
    samples, belts = store.load(), store.belts()
    with naming(folder):
        export_dataset(samples, belts, folder, pictures)
    print(f"Wrote {pictures} pictures with their boxes, described in {folder / 'data.yaml'}")
