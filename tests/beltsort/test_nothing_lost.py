"""No slip, kill or full disk destroys what a user has stored; and damage is noticed."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from beltsort.cli.commands import app
from beltsort.config import WebSettings
from beltsort.jobs import demo
from beltsort.sinks.parts_file import BackgroundPartsFile, read_parts
from edge.calibration import load_calibration, save_calibration
from edge.cameras.camera import Frame
from edge.cameras.playback import VideoFile
from edge.cameras.recording import Recorder
from edge.cameras.sources import frames
from edge.faults import FaultBoard
from edge.journal.reader import JournalReader
from edge.journal.settings import JournalSettings
from edge.journal.writer import Journal
from edge.parts import SortedPart, Step
from models.base import attic
from models.base.errors import BeltsortError
from models.base.files import Bundle, load_bundle, save_bundle
from models.base.pictures import write_picture
from models.samples.store import SampleStore, decode_view
from tests.storage_campaign import COMMANDS, STORED, run_campaign

CALIBRATION = Path("data/calibration")


@pytest.fixture
def station(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("recipe*"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    Path("config.yaml").write_text("camera: {source: shift.avi}\n")
    return SampleStore(Path("data/samples"))


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False).stdout


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_no_kill_and_no_full_disk_does_harm(tmp_path):
    result = run_campaign(tmp_path, trials=1)
    assert result["harm"] == [] and min(result["trials"].values()) >= len(COMMANDS)


@pytest.mark.parametrize(
    "command",
    [
        "replay lossless.avi --annotate shift.avi",
        "replay lossless.avi --parts config.yaml",
        "replay lossless.avi --parts link",
        "replay lossless.avi --parts data/journal/journal.sqlite",
        "replay lossless.avi --parts data/recipe.json",
        "replay lossless.avi --parts notes.pdf",
        "replay lossless.avi --stages data/samples/coin",
        "report --parts run.jsonl",
        "report --parts data/model.npz",
        "evaluate data/samples --report notes.pdf",
        "compare data/samples data/samples --report data/faults.json",
        "inspect data/samples --heat-maps data/samples",
        "export data/samples/set",
        "calibrate board notes.pdf",
        "check --report notes.pdf",
        "record data/model.previous.npz",
        "record shift.avi",
    ],
)
def test_no_output_goes_over_what_its_command_did_not_write(station, command):
    Path("notes.pdf").write_text("%PDF-1.4 the machine's manual")
    Path("link").symlink_to("data/model.npz")
    before = contents()
    with pytest.raises(BeltsortError, match=r"already there|belongs to the station"):
        run(command)
    assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        *(f"replay ../lossless.avi --annotate seen.{suffix}" for suffix in ("mp4", "mkv", "mov", "avi")),
        "replay ../lossless.avi --parts ../default.jsonl",
        "report -c ../config.yaml --since all --parts ../data/kept.jsonl",
        "calibrate board board.pdf",
    ],
)
def test_a_command_replaces_its_own_output(station, monkeypatch, command):
    Path("uncalibrated").mkdir()
    monkeypatch.chdir("uncalibrated")
    run(command)
    first = Path(command.split()[-1]).stat().st_mtime_ns
    run(command)
    assert Path(command.split()[-1]).stat().st_mtime_ns > first


def test_run_adds_to_its_parts_file_even_after_a_power_cut(station):
    earlier = read_parts(path := Path("run.jsonl"))
    path.write_bytes(path.read_bytes() + b'{"id": 9, "ti')
    with closing(BackgroundPartsFile(path, FaultBoard())) as file:
        file.take(Step([SortedPart(earlier[0], views=())]))
    assert read_parts(path) == [*earlier, earlier[0]]


def test_removed_samples_come_back_beside_those_taught_since(station):
    before, screw = contents("data/samples"), station.load("screw")[0]
    assert "beltsort restore 1" in run("samples remove coin --all")
    station.add("coin", screw.views, "new")
    assert "14 parts of coin" in run("restore")
    run("restore 1")
    assert contents("data/samples").items() > before.items() and "Nothing" in run("restore")


def test_a_replaced_file_comes_back_and_that_can_be_undone(station):
    kinds = Path("data/golden_kinds.npz")
    kinds.write_text("first")
    attic.Attic(Path("data")).keep_copy(kinds)
    kinds.write_text("second")
    assert "beltsort restore 2" in run("restore 1") and kinds.read_text() == "first"
    run("restore 2")
    assert kinds.read_text() == "second"


def test_only_the_oldest_of_what_was_removed_makes_room(tmp_path, monkeypatch):
    monkeypatch.setattr(attic, "MOST_BYTES", 250)
    for _ in range(6):
        (tmp_path / "model.npz").write_bytes(bytes(100))
        attic.Attic(tmp_path).take(tmp_path / "model.npz")
    assert [box.number for box in attic.Attic(tmp_path).boxes()] == [4, 5, 6]


def test_a_part_taught_under_two_labels_at_once_has_one_of_them(station):
    views = station.load("coin")[0].views

    def teach(label):
        try:
            return SampleStore(station.folder).add(label, views, "clip")
        except BeltsortError as error:
            assert "samples relabel" in error.remedy
        return None

    with ThreadPoolExecutor() as pool:
        assert len([*filter(None, pool.map(teach, "abcd"))]) == len(station.index().keys() & "abcd") == 1


def test_a_lesson_that_meets_a_bad_video_says_what_is_stored(station, caplog):
    Path("photos").mkdir()
    photo = np.full((160, 384, 3), 40, np.uint8)
    photo[50:110, 150:230] = 200
    write_picture(Path("photos/1.png"), photo)
    Path("2.mp4").write_text("no video")
    with pytest.raises(BeltsortError, match=r"2\.mp4"):
        run("teach sheet photos 2.mp4")
    assert len(station.load("sheet")) == 1 and "1 parts of sheet are stored" in caplog.text


def test_the_demo_keeps_what_was_taught_in_its_folder(station):
    config = demo._start_afresh(Path("demo"), WebSettings(), live=False)
    SampleStore(config.samples_dir).add("mine", station.load("coin")[0].views)
    demo._start_afresh(Path("demo"), WebSettings(), live=False)
    assert list(SampleStore(Path("demo/kept-1/data/samples")).index()) == ["mine"]


@pytest.mark.parametrize("sealed", [False, True])
def test_a_calibration_cut_anywhere_is_refused(station, sealed):
    if sealed:
        save_calibration(CALIBRATION, load_calibration(CALIBRATION).but(mm_per_px=0.1875))
    whole, file = load_calibration(CALIBRATION), CALIBRATION / "calibration.yaml"
    content = file.read_bytes()
    earlier = contents(CALIBRATION / "history").values()  # with no checksum, a cut to just these passes
    for length in (n for n in range(len(content) - 1) if content[:n] not in earlier):
        file.write_bytes(content[:length])
        with pytest.raises(BeltsortError, match="not a whole calibration") as refusal:
            load_calibration(CALIBRATION)
    run(refusal.value.remedy.split("`")[1].removeprefix("beltsort "))
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert load_calibration(CALIBRATION) == whole


def test_no_damaged_byte_of_a_model_sample_or_recording_goes_unnoticed(station, caplog):
    def damaged(content, step):
        for place in range(0, len(content), step):
            yield content[:place] + bytes([content[place] ^ 0x14]) + content[place + 1 :]

    png = next(Path("data/samples/coin").glob("*/0.png")).read_bytes()
    view, file = decode_view(png), Path("bundle.npz")
    save_bundle(file, Bundle({"n": 1}, {"row": view.mask[20]}), "model", 1)
    for content in damaged(file.read_bytes(), 1):
        file.write_bytes(content)
        with suppress(BeltsortError):
            bundle = load_bundle(file, "model", 1)
            assert bundle.meta == {"n": 1} and (bundle.arrays["row"] == view.mask[20]).all()
    for content in damaged(png, 23):
        with suppress(BeltsortError):
            assert (decode_view(content).image == view.image).all()
    with closing(Recorder(file := Path("new.avi"), Frame(view.image, 0), 30)) as recorder:
        for number in range(3):
            recorder.write(Frame(view.image, number / 30))
    content = bytearray(file.read_bytes())
    content[content.rindex(b"crc1") - 500] ^= 0x14
    file.write_bytes(content)
    with closing(VideoFile(file)) as video:
        assert len(list(frames(video))) == 2 and "damaged" in caplog.text


def test_each_damaged_journal_is_kept_up_to_four(tmp_path):
    for number in range(6):
        (tmp_path / "journal.sqlite").write_text(f"damaged {number}" * 100)
        with pytest.raises(BeltsortError, match="Keep it"), JournalReader(tmp_path):
            pass
        Journal(tmp_path, JournalSettings()).close()
    assert sorted(file.read_text()[8] for file in tmp_path.glob("damaged*.sqlite")) == [*"0345"]


def test_parts_from_before_the_clock_stepped_back_are_reported(station, monkeypatch):
    with JournalReader(Path("data/journal")) as journal:
        hour_before = datetime.fromtimestamp(journal.span_s()[0] - 3600)
        monkeypatch.setattr("edge.journal.reader.datetime", SimpleNamespace(now=lambda: hour_before))
        assert [journal.summary(*journal.period(since)).parts for since in ("all", "8h")] == [8, 8]
