"""`teach` and `samples`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from beltsort.cli.common import ConfigOption, JsonOption

if TYPE_CHECKING:
    from models.samples.store import SampleStore

app = typer.Typer()
samples = typer.Typer(description="List, view, relabel and remove what was taught.", no_args_is_help=True)
app.add_typer(samples, name="samples")

Label = Annotated[str, typer.Argument(metavar="LABEL", description="The kind of part, such as m6-nut.")]
AnyLabel = Annotated[str | None, typer.Argument(metavar="LABEL", description="Default: every kind.")]
Parts = Annotated[
    list[str] | None, typer.Argument(metavar="PART", description="As `samples list LABEL` names them.")
]


@app.command()
def teach(
    label: Label,
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE", description="Videos, photos or folders of photos. Default: the camera."
        ),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(ge=1, le=100_000, description="Stop after so many parts. Default: 30 from a camera."),
    ] = None,
    whole: Annotated[
        bool, typer.Option("--whole", description="A sheet or board fills each photo: keep it all.")
    ] = False,
    config_file: ConfigOption = None,
) -> None:
    """Collect samples of one kind of part, with no box to draw."""
    from beltsort.config import load_config
    from beltsort.jobs.teach import teach_from

    lesson = teach_from(load_config(config_file), label, sources or [], count, whole)
    print(f"{lesson}\nWhen every kind is taught: beltsort train")


@samples.command("list")
def list_samples(
    label: AnyLabel = None, as_json: JsonOption = False, config_file: ConfigOption = None
) -> None:
    """Count each kind's parts and views, or name one kind's parts."""
    import json

    kinds = _store(config_file).index(label)
    views = {label: {part: len(paths) for part, paths in parts.items()} for label, parts in kinds.items()}
    if as_json:
        print(json.dumps(views))
    elif label:
        print(
            "\n".join(f"{part}  {count} views" for parts in views.values() for part, count in parts.items())
        )
    else:
        lines = [
            f"{label}: {len(parts)} parts, {sum(parts.values())} views" for label, parts in views.items()
        ]
        print("\n".join(lines) or "Nothing is taught yet. Start with: beltsort teach LABEL")


@samples.command()
def sheet(label: AnyLabel = None, config_file: ConfigOption = None) -> None:
    """Write a contact sheet, and print its path."""
    from beltsort.sinks.lesson import sheet_file
    from models.base.errors import BeltsortError
    from models.base.pictures import write_picture
    from models.samples.sheet import contact_sheet

    store = _store(config_file)
    if not (taught := store.load(label)):
        raise BeltsortError("There are no samples to show.", "Teach some: beltsort teach LABEL")
    write_picture(sheet_file(store, label), contact_sheet(taught))
    print(sheet_file(store, label))


@samples.command()
def relabel(
    label: Label,
    new_label: Annotated[str, typer.Argument(metavar="NEW_LABEL")],
    parts: Parts = None,
    config_file: ConfigOption = None,
) -> None:
    """Move these parts, or a whole kind, to another label."""
    store = _store(config_file)
    for part in store.named(label, parts) if parts else [None]:
        store.relabel(label, new_label, part)
    print(f"Moved {', '.join(parts or ['all'])} of {label} to {new_label}. To use the change: beltsort train")


@samples.command()
def remove(
    label: Label,
    parts: Parts = None,
    everything: Annotated[bool, typer.Option("--all", description="Remove the whole kind.")] = False,
    config_file: ConfigOption = None,
) -> None:
    """Remove these parts' pictures. `beltsort restore` brings them back."""
    from models.base.errors import BeltsortError

    if bool(parts) == everything:
        raise BeltsortError(
            "It is not clear what to remove.", "Name the parts, or give --all for the whole kind."
        )
    store = _store(config_file)
    for part in store.named(label, parts) if parts else [None]:
        store.remove(label, part)
    print(f"Removed {', '.join(parts or ['all'])} of {label}. To use the change: beltsort train")
    if store.attic.box:
        print(f"To bring them back: beltsort restore {store.attic.box.number}")


def _store(config_file: Path | None) -> SampleStore:
    from beltsort.config import load_config
    from models.samples.store import SampleStore

    return SampleStore(load_config(config_file).samples_dir)
