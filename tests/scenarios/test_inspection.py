"""Inspection as its users meet it: on photos through the commands, and on the line."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from beltsort.jobs.inspect import list_photos, pair_goldens
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from edge.sim.score import score
from models.base.errors import BeltsortError
from models.base.pictures import read_picture, write_picture
from models.parts import Defect
from tests.defect_pictures import TRACK_ROWS, board, near, part, photographed, steel
from tests.taught_line import at_speed, config_of, gates_of, lessons, sort, teach_product


def results(done):
    return {Path(line["file"]).stem: line for line in map(json.loads, done.stdout.splitlines())}


def on_table(kind, look, defect=None):
    view, place = part(kind, look, defect)
    photo = np.random.default_rng(look).normal(51, 2, (300, 400, 3)).round().astype(np.uint8)
    height, width = view.mask.shape
    photo[40 : 40 + height, 90 : 90 + width] = view.image
    return photo, None if place is None else np.add(place, (90, 40))


def test_teach_train_and_inspect_photos_of_parts(beltsort, tmp_path):
    (tmp_path / "config.yaml").write_text("inspection: {washer: [template]}")
    for kind, count in (("washer", 30), ("key", 6)):
        for look in range(count):
            write_picture(tmp_path / kind / f"{look}.png", on_table(kind, look)[0])
        beltsort("teach", kind, kind)
    assert "too few good parts" in beltsort("train").stderr
    chipped, place = on_table("washer", 100, "chip")
    photos = {"chipped": chipped, "good": on_table("washer", 101)[0], "key": on_table("key", 1)[0]}
    for name, photo in {**photos, "empty": np.full_like(chipped, 51)}.items():
        write_picture(tmp_path / "photos" / f"{name}.png", photo)

    found = results(beltsort("inspect", "photos", "--json"))
    verdicts = {name: line["defective"] for name, line in found.items()}
    assert verdicts == {"chipped": True, "empty": True, "good": False, "key": False}
    assert near(Defect(**found["chipped"]["defects"][0]), place, 5)
    assert found["empty"]["defects"][0]["kind"] == "no_part"
    x, y = place.astype(int)
    heat_map = read_picture(tmp_path / "data/heat_maps/chipped.png.heat.jpg")
    blue, _, red = heat_map[y - 5 : y + 5, x - 5 : x + 5].mean(axis=(0, 1))
    assert red > blue + 60


def test_goldens_need_no_teaching_and_marks_name_the_kinds(beltsort, tmp_path):
    write_picture(tmp_path / "golden.png", board())
    rows = ["file,kind,x,y,w,h"]
    for number in range(6):
        kinds = np.roll(["open", "spur", "bite"], number)
        defects = [(kind, 120 + 23 * number, y) for kind, y in zip(kinds, TRACK_ROWS, strict=False)]
        write_picture(tmp_path / f"marked/{number}.png", photographed(board(defects), number)[0])
        rows += [f"{number}.png,{kind},{x - 15},{y - 10},30,30" for kind, x, y in defects]
    (tmp_path / "marked/defects.csv").write_text("\n".join(rows))
    write_picture(tmp_path / "tests/bad.JPG", board([("spur", 140, 200), ("open", 230, 270)]))
    write_picture(tmp_path / "tests/good.png", photographed(board(), 9, 1, (4, -6))[0])
    (tmp_path / "tests/a-broken.png").write_bytes(b"")

    done = beltsort("inspect", "tests", "--golden", "golden.png", "--json", ok=False)
    assert "a-broken.png is not a readable picture" in done.stderr
    assert {name: len(line["defects"]) for name, line in results(done).items()} == {"bad": 2, "good": 0}
    assert "bite, open, spur" in beltsort("mark", "marked", "--golden", "golden.png").stdout
    named = results(beltsort("inspect", "tests/bad.JPG", "--golden", "golden.png", "--json"))["bad"][
        "defects"
    ]
    assert [each["kind"] for each in sorted(named, key=lambda each: each["y"])] == ["spur", "open"]


def test_scratches_on_a_sheet_with_nothing_taught(beltsort, tmp_path):
    write_picture(tmp_path / "sheets/1.png", steel(1, 3, (30, 100, 40)))
    write_picture(tmp_path / "sheets/2.png", steel(2, 3))
    assert "--check scratch" in beltsort("inspect", "sheets", ok=False).stderr
    (tmp_path / "config.yaml").write_text("belt: {mm_per_px: 0.2}\ninspection: {sheet: [scratch]}")
    for _ in range(2):  # the heat maps of the first run are no photos
        bad, good = beltsort("inspect", "sheets", "--heat-maps", "sheets").stdout.splitlines()
        assert "DEFECTIVE" in bad and "scratch at" in bad and " mm)" in bad and "good" in good


def test_folders_pair_up_by_name(tmp_path):
    names = {"a.JPG": "A.png", "7_test.png": "7_temp.png", "b_1.png": "b_1.png", "b_2.png": "b_2.png"}
    tests, goldens = tmp_path / "tests", tmp_path / "goldens"
    for photo, golden in names.items():
        for path in (tests / photo, goldens / golden):
            write_picture(path, cv2.resize(board(), (8, 8)))
    pairs = pair_goldens(list_photos(tests), tests, goldens)
    assert {photo.name: golden.name for photo, golden in pairs.items()} == names
    (goldens / "b_2.png").unlink()
    with pytest.raises(BeltsortError, match=r"no pictures named like .*b_2"):
        pair_goldens(list_photos(tests), tests, goldens)


def test_the_line_rejects_damaged_parts_and_those_of_the_wrong_size(tmp_path):
    scene = at_speed(Scene(size=(640, 360), kinds=("nut", "coin"), in_view=4), 30)
    inspection = {"nut": ["template"], "coin": {"length_mm": [5, 6]}}
    config = config_of(scene, tmp_path, inspection=inspection)
    teach_product(config, lessons(scene, 40))
    camera = SimCamera(replace(scene, count=60, defective=0.4))
    matches = score(camera, sort(camera, config)[0], gates_of(scene)).matches
    nuts = [(truth, record) for truth, record in matches if truth.label == "nut"]
    assert all(record.reason for truth, record in nuts if truth.defect)
    assert sum(record.reason == "defect" and bool(record.defects) for _, record in nuts) >= 5
    assert sum(bool(record.reason) for truth, record in nuts if not truth.defect) <= 1
    assert {record.reason for _, record in matches if record.label == "coin"} == {"size"}
