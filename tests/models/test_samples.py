import shutil
import subprocess
import sys
import unicodedata
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from models.base.errors import BeltsortError
from models.base.pictures import as_grey
from models.model import load_model, restore_model, train_model
from models.samples.store import SampleStore, decode_view, encode_view
from models.settings import ClassifierSettings
from tests.drawn_parts import drawn

SETTINGS = ClassifierSettings()


@pytest.fixture
def store(tmp_path):
    store = SampleStore(tmp_path / "data" / "samples")
    for kind in ("nut", "screw"):
        for number in range(3):
            store.add(kind, [drawn(kind, number), drawn(kind, number + 10)], str(number))
    return store


def counts(store):
    return {label: sorted(len(s.views) for s in store.load(label)) for label in store.index()}


@pytest.mark.parametrize("grey", [False, True])
def test_a_view_comes_back_exactly_from_an_ordinary_png(grey):
    view = drawn("nut", 0)
    view = replace(view, image=as_grey(view.image), mm_per_px=None) if grey else view
    back = decode_view(encode_view(view))
    assert np.array_equal(back.image, view.image) and np.array_equal(back.mask, view.mask)
    assert back.mm_per_px == view.mm_per_px
    assert np.array_equal(cv2.imdecode(np.frombuffer(encode_view(view), np.uint8), int(not grey)), view.image)


@pytest.mark.parametrize(
    "label", ["", " ", "..", "../up", "/etc", "a/b", "a\\b", ".belts", "a\nb", "Reject", "x" * 300, "Nut"]
)
def test_an_unfit_label_is_refused_and_nothing_is_written(store, label, tmp_path):
    before = sorted(tmp_path.rglob("*"))
    for attempt in (
        lambda: store.add(label, [drawn("nut", 9)]),
        lambda: store.relabel("screw", label),
        lambda: store.remove(label),
    ):
        with pytest.raises(BeltsortError):
            attempt()
    with pytest.raises(BeltsortError):
        store.remove("nut", label)
    assert sorted(tmp_path.rglob("*")) == before


def test_people_may_move_delete_and_litter(store, caplog):
    first, second, third = (paths for paths in store.index()["nut"].values())
    first[0].unlink()
    shutil.move(second[0].parent, store.folder / "screw")
    shutil.move(third[0], store.folder / "nut" / "LOOSE.PNG")
    third[1].write_bytes(third[1].read_bytes()[:200])
    cv2.imwrite(str(store.folder / "nut" / "holiday.jpg"), drawn("coin", 0).image)
    for litter in ("Thumbs.db", "nut/.DS_Store", "nut/._LOOSE.PNG", "empty/notes.txt"):
        (store.folder / litter).parent.mkdir(exist_ok=True)
        (store.folder / litter).write_text("x")
    assert counts(store) == {"nut": [1, 1], "screw": [2, 2, 2, 2]}
    assert "holiday.jpg" in caplog.text and str(third[1]) in caplog.text


def test_teaching_the_same_pictures_again_keeps_one_copy_under_the_first_label(store):
    views = [drawn("nut", 0), drawn("nut", 10)]
    store.add("nut", views, "0")
    assert counts(store)["nut"] == [2, 2, 2]
    with pytest.raises(BeltsortError, match="samples relabel nut 'écrou 6' 0-"):
        store.add("écrou 6", views, "0")
    assert counts(store) == {"nut": [2, 2, 2], "screw": [2, 2, 2]}


def test_one_part_is_read_and_removed_without_listing_its_kind(store, monkeypatch):
    part, listed, iterdir = next(iter(store.index()["nut"])), [], Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda folder: listed.append(folder.name) or iterdir(folder))
    assert len(store.read("nut", part).views) == 2
    store.remove("nut", part)
    assert "nut" not in listed
    assert counts(store)["nut"] == [2, 2]


def test_folders_named_on_a_mac_are_found_by_either_spelling(store):
    label, part = (unicodedata.normalize("NFD", name) for name in ("écrou", "usé"))
    (store.folder / "nut").rename(store.folder / label)
    next((store.folder / label).iterdir()).rename(store.folder / label / part)
    assert len(store.read("écrou", "usé").views) == 2
    store.remove("écrou", *store.named("écrou", [part]))
    assert counts(store)["écrou"] == [2, 2]


def test_the_previous_model_is_kept_and_a_failed_training_changes_nothing(store):
    file = store.folder.with_name("model.npz")
    first = train_model(store.folder, file, SETTINGS).model
    assert not store.changed_since(file)
    store.remove("screw")
    second = train_model(store.folder, file, SETTINGS).model
    store.remove("nut")
    with pytest.raises(BeltsortError, match="no samples"):
        train_model(store.folder, file, SETTINGS)
    assert (load_model(file, SETTINGS).name, load_model(file, SETTINGS).labels) == (second, ["nut"])
    assert restore_model(file) == first
    assert load_model(file, SETTINGS).labels == ["nut", "screw"]
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(BeltsortError, match="not a whole"):
        load_model(file, SETTINGS)
    assert restore_model(file) == second


def test_a_model_runs_without_the_training_libraries(store):
    file = store.folder.with_name("model.npz")
    train_model(store.folder, file, SETTINGS)
    script = (
        "import pathlib, sys; from models.model import *;"
        "load_model(pathlib.Path(sys.argv[1]), ClassifierSettings());"
        "assert not {'sklearn', 'skimage', 'matplotlib', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, file], check=True)
