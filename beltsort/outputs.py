"""The one rule for a file that the user names as an output.

A command replaces only its own earlier output, and never writes among the station's files.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from beltsort.config import DEFAULT_FILE, Config
from models.base.errors import BeltsortError
from models.base.files import naming

STATION_FILES = (
    *("calibration", "journal", "samples", "marked", "removed"),
    *("model.npz", "model.previous.npz", "golden_kinds.npz"),
    *("faults.json", "recipe.json", "web-token", "line.sock"),
)
"""In `data_dir`, or in a recipe's folder."""
WRITER = "user.beltsort.writer"
VIDEO_NOTE = "Annotated by beltsort replay"
HEAD_BYTES = 4096


@dataclass(frozen=True)
class Output:
    """Files are known by their content, so the rule holds for copies, and for those of other stations."""

    command: str
    wrote: Callable[[Path], bool]


def check_output(config: Config | None, path: Path, output: Output) -> None:
    """Call it before the work begins. Pipes and terminals hold nothing to lose."""
    refuse_station_files(config, path)
    if path.is_dir():
        raise BeltsortError(f"{path} is a folder.", "Name a file.")
    if is_stream(path) or not path.exists() or not path.stat().st_size:
        return
    if not (output.wrote(path) and _writer(path) in (None, output.command)):
        raise BeltsortError(
            f"{path} is already there, and `{output.command}` did not write it. This would destroy it.",
            "Choose another name, or remove it.",
        )


def refuse_station_files(config: Config | None, path: Path) -> None:
    """For a folder of outputs too. These need not exist yet: the station would trip over them later."""
    target, own = path.resolve(), [DEFAULT_FILE]
    if config:
        folders = [config.data_dir, *(config.data_dir / "recipes" / name for name in config.recipes)]
        own += [config.file or DEFAULT_FILE, *(folder / name for folder in folders for name in STATION_FILES)]
    if any(target.is_relative_to(each.resolve()) for each in own):
        raise BeltsortError(
            f"{path} belongs to the station, and writing there could destroy its work.",
            "Choose another name.",
        )


def is_stream(path: Path) -> bool:
    """A pipe, a terminal, or whatever the shell has opened for us."""
    return (
        path.is_relative_to("/dev/fd")
        or path == Path("/dev/stdout")
        or (path.exists() and not path.is_file())
    )


@contextmanager
def replacing(path: Path, output: Output) -> Iterator[Path]:
    """Gives a draft to write to, which replaces `path` unless the command fails. Ctrl-C keeps it."""
    if is_stream(path):
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{target.name}")  # the next run takes over what a killed one left

    def put_in_place() -> None:
        if draft.exists():
            sign(draft, output)
            with naming(path), draft.open("rb") as file:
                os.fsync(file)
                draft.replace(target)

    try:
        yield draft
        put_in_place()
    except KeyboardInterrupt:
        put_in_place()
        raise
    except OSError as error:
        raise OSError(
            error.errno, error.strerror, str(path) if error.filename == str(draft) else error.filename
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def sign(path: Path, output: Output) -> None:
    """Tells outputs of one format apart, such as the parts of `run` and `replay`, where the disk can."""
    with suppress(OSError):
        os.setxattr(path, WRITER, output.command.encode())


def _writer(path: Path) -> str | None:
    try:
        return os.getxattr(path, WRITER).decode(errors="replace")
    except OSError:
        return None


def _begins(start: bytes, *within: bytes) -> Callable[[Path], bool]:
    def fits(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        return head.startswith(start) and all(text in head for text in within)

    return fits


def _is_annotated(path: Path) -> bool:
    import av

    try:
        with av.open(path, options={"protocol_whitelist": "file"}) as video:
            return VIDEO_NOTE in video.metadata.values()
    except av.FFmpegError:
        return False


def _is_board(path: Path) -> bool:
    return path.stat().st_size < 50e6 and "beltsort board".encode("utf-16-be") in path.read_bytes()


RUN_PARTS = Output("run --parts", _begins(b'{"id": ', b'"fire_t"'))
REPLAY_PARTS = Output("replay --parts", RUN_PARTS.wrote)
REPORT_PARTS = Output("report --parts", _begins(b'{"seq": ', b'"fire_t"'))
ANNOTATED_VIDEO = Output("replay --annotate", _is_annotated)
SCORES = Output("evaluate or compare", _begins(b"<!doctype html>", b"Images and parts are right"))
BOARD = Output("calibrate board", _is_board)
BUG_REPORT = Output("check --report", _begins(b"beltsort bug report"))
