"""What release 0.1.0 stored opens whole, and still sorts. See README.md."""

import json
import shutil
from pathlib import Path

import pytest

from beltsort.config import load_config
from beltsort.wiring import load_setup
from edge.cameras.sources import frames, open_camera
from edge.journal.reader import JournalReader
from models.samples.store import SampleStore


@pytest.fixture(autouse=True)
def station(tmp_path):
    return shutil.copytree(Path(__file__).with_name("version-1"), tmp_path, dirs_exist_ok=True)


def config_of(station, recipe="default"):
    return load_config(station / "config.yaml", recipe)


def records(file):
    return sorted(map(json.loads, file.read_text().splitlines()), key=lambda record: record["t"])


def assert_sorts_the_shift(beltsort, station, recipe):
    beltsort("recipe", recipe)
    beltsort("replay", "shift.avi", "--parts", "now.jsonl")
    now, then = (
        [record for record in records(station / name) if record["gate"]]
        for name in ("now.jsonl", f"{recipe}.jsonl")
    )
    assert len(then) == 6 and len(now) >= 5  # the inspection, taught from few, may reject one
    for new in now:
        old = min(then, key=lambda old: abs(old["t"] - new["t"]))
        assert (new["gate"], new["fire_t"]) == (old["gate"], pytest.approx(old["fire_t"], abs=0.005))


def test_the_svm_sorts_and_inspects_through_the_measured_gates(beltsort, station):
    model = load_setup(config_of(station)).model
    assert (sorted(model.labels), bool(model.inspector)) == (["coin", "screw"], True)
    assert_sorts_the_shift(beltsort, station, "default")


def test_the_int8_detector_sorts(beltsort, station):
    assert load_setup(config_of(station, "detector")).model.backend == "yolo"
    assert_sorts_the_shift(beltsort, station, "detector")


def test_the_samples_train_a_model_that_sorts(beltsort, station):
    store = SampleStore(config_of(station).samples_dir)
    samples = store.load()
    assert sorted(sample.label for sample in samples) == ["coin"] * 14 + ["screw"] * 14
    assert [view.mm_per_px for sample in samples for view in sample.views] == [0.4986] * 84
    assert store.belts()
    beltsort("recipe", "default")
    beltsort("train")
    assert_sorts_the_shift(beltsort, station, "default")


def test_the_calibration_keeps_its_name_its_gates_and_its_history(beltsort, station):
    setup = load_setup(config_of(station))
    assert setup.calibration == "24ef49a5"
    assert (setup.geometry.roi, setup.geometry.direction) == ((0, 4, 384, 152), "right")
    screws, coins = setup.sorter.gates
    assert (screws.distance_mm, coins.lead_ms) == pytest.approx((329.1, 23.9), abs=0.05)
    assert "082e6b01" in beltsort("calibrate", "undo").stdout


def test_the_journal_has_every_record_count_picture_and_fault(beltsort, station):
    report = json.loads(beltsort("report", "--since", "all", "--json", "--parts", "kept.jsonl").stdout)
    assert (report["parts"], report["gates"]) == (8, {"screws": 3, "coins": 2})
    assert "belt_unchecked" in [fault["name"] for fault in report["faults"]]
    for kept, written in zip(records(station / "kept.jsonl"), records(station / "run.jsonl"), strict=True):
        assert kept.items() >= (written | {"recipe": "default", "calibration": "24ef49a5"}).items()
    with JournalReader(config_of(station).journal_dir) as journal:
        pictured = [journal.views(reject["seq"])[0] for reject in journal.rejects(10)]
    assert [view.mask.any() for view in pictured] == [True] * 3


def test_the_chosen_recipe_holds(station):
    assert config_of(station, None).recipe == "detector"


def test_the_latched_fault_waits_for_a_reset(beltsort):
    assert "Cleared: belt_unchecked." in beltsort("reset").stdout


def test_a_recording_keeps_its_times_and_encoder_readings(station):
    camera = open_camera(config_of(station).camera, station / "lossless.avi")
    played = list(frames(camera))
    camera.close()
    assert [frame.image.shape for frame in played] == [(120, 160, 3)] * 3
    assert [frame.t for frame in played] == pytest.approx([0, 1 / 30, 2 / 30])
    assert played[2].encoder_mm - played[0].encoder_mm == pytest.approx(24, abs=0.2)
