import json
import re

import cv2
import numpy as np
import pytest

from beltsort.config import Config
from beltsort.jobs.teach import teach_camera, teach_from
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from models.base.errors import BeltsortError
from models.evaluation.methods import settings_for
from models.parts import View
from models.samples.store import SampleStore
from models.settings import ClassifierSettings
from tests.drawn_parts import drawn, photo, write_photos

ODD_LABEL = "<b>$nut_{ ½"


@pytest.fixture
def config(tmp_path):
    return Config.model_validate({"data_dir": tmp_path / "data"})


def test_from_photos_to_a_scored_model(beltsort, tmp_path):
    for label, kind in [(ODD_LABEL, "nut"), ("screw", "screw")]:
        taught = beltsort("teach", label, write_photos(tmp_path / "train" / label, kind, range(6))).stdout
        assert "6 parts" in taught
        assert cv2.imread(str(tmp_path / re.search("in (.*jpg)", taught)[1])).shape[1] > 600
        write_photos(tmp_path / "test" / label / "one part", kind, range(20, 23))
    cv2.imwrite(str(tmp_path / "test" / "screw" / "EMPTY.JPG"), photo())
    (tmp_path / "test" / "screw").rename(tmp_path / "test" / "Screw")
    assert json.loads(beltsort("train", "--json").stdout)["part_accuracy"] == 1

    result = json.loads(beltsort("evaluate", "test", "--json").stdout)
    assert (result["images"], result["accuracy"], result["part_accuracy"]) == (7, 6 / 7, 2 / 3)
    page = (tmp_path / "data" / "reports" / "evaluate.html").read_text()
    assert "&lt;b&gt;$nut" in page and "<b>$nut" not in page
    assert "AUC 1.000" in page and "no part found" in page
    assert not re.search('src="(?!data:)', page)

    only = ["--only", "hog-lbp/svm", "--only", "gabor/nmf/knn,paper/bayes"]
    methods = json.loads(beltsort("compare", "train", "test", "--json", *only).stdout)
    assert [method["method"] for method in methods] == ["hog-lbp/svm", "gabor/nmf/knn", "paper/bayes"]
    assert methods[0]["accuracy"] == 6 / 7 and methods[0]["ms_per_part"] > 0


def test_crops_are_compared_as_they_are(beltsort, tmp_path):
    for split, numbers in [("train", range(10)), ("test", range(20, 24))]:
        for kind in ("coin", "washer"):
            (tmp_path / split / kind).mkdir(parents=True)
            for number in numbers:
                cv2.imwrite(str(tmp_path / split / kind / f"{number}.png"), drawn(kind, number).image)
    assert "100.0% (8/8)" in beltsort("compare", "train", "test", "--crops", "--only", "hog-lbp/svm").stdout


def test_a_sheet_of_nothing_is_refused(beltsort, tmp_path):
    assert "beltsort teach" in beltsort("samples", "sheet", ok=False).stderr
    assert not (tmp_path / "data").exists()


def test_samples_are_listed_relabelled_and_removed(beltsort, config):
    store = SampleStore(config.samples_dir)
    first, second, third = (store.add("nut", [drawn("nut", number)]) for number in range(3))
    beltsort("samples", "relabel", "nut", "other", first[-8:])
    assert "no sample" in beltsort("samples", "remove", "..", "--all", ok=False).stderr
    assert "--all" in beltsort("samples", "remove", "nut", ok=False).stderr
    beltsort("samples", "remove", "nut", second)
    assert json.loads(beltsort("samples", "list", "--json").stdout) == {
        "nut": {third: 1},
        "other": {first: 1},
    }
    assert beltsort("samples", "sheet").stdout.strip().endswith(".jpg")


def test_a_camera_teaches_until_the_count(config):
    sim = {"kinds": ["nut"], "size": [480, 270], "mm_per_px": 0.5}
    config = Config.model_validate({"data_dir": config.data_dir, "camera": {"source": "sim"}, "sim": sim})
    teach_from(config, "nut", [], count=4, whole=False)
    store = SampleStore(config.samples_dir)
    assert [sample.views[0].mm_per_px for sample in store.load()] == [0.5] * 4
    assert any(belt.mask.any() for belt in store.belts())


def test_clumps_and_cut_off_parts_on_a_belt_are_skipped(config):
    scene = Scene(
        kinds=["screw"], count=40, size=(640, 360), mm_per_px=0.5, touching=0.25, edge_cut=0.15, seed=3
    )
    store = SampleStore(config.samples_dir)
    lesson = teach_camera(store, "screw", SimCamera(scene), scene.geometry, config.segmentation)
    areas = [cv2.countNonZero(sample.views[0].mask) for sample in store.load()]
    assert lesson.skipped["touching"] and lesson.skipped["partial"]
    assert len(areas) > 15 and max(areas) < 1.3 * min(areas)


def test_ctrl_c_keeps_what_was_taught(config, monkeypatch):
    def watch(lesson, *_):
        lesson.add([drawn("nut", 0)])
        raise KeyboardInterrupt

    monkeypatch.setattr("beltsort.jobs.teach.teach_passing", watch)
    assert teach_from(config, "nut", ["sim"], count=None, whole=False).sheet.exists()


def test_a_photo_gives_each_whole_part_of_the_kind_and_no_speck(config, tmp_path):
    speck = View(np.full((14, 14, 3), 200, np.uint8), np.full((14, 14), 255, np.uint8))
    nuts = [(drawn("nut", number), x, 60) for number, x in enumerate([30, 150, 385])]
    cv2.imwrite(str(tmp_path / "three.JPG"), photo(*nuts, (speck, 280, 180)))
    assert teach_from(config, "nut", [str(tmp_path / "three.JPG")], count=None, whole=False).parts == 2


def test_an_empty_belt_is_a_surface_only_when_asked(config, tmp_path):
    cv2.imwrite(str(tmp_path / "sheet.png"), photo())
    with pytest.raises(BeltsortError, match="--whole"):
        teach_from(config, "sheet", [str(tmp_path / "sheet.png")], count=None, whole=False)
    teach_from(config, "sheet", [str(tmp_path / "sheet.png")], count=None, whole=True)
    assert SampleStore(config.samples_dir).load()[0].views[0].mask.all()


def test_a_folder_of_kinds_is_not_taught_as_one_kind(config, tmp_path):
    for part in ("a", "b"):
        write_photos(tmp_path / "train" / "nut" / part, "nut", [0])
    with pytest.raises(BeltsortError, match="folder of one kind"):
        teach_from(config, "nut", [str(tmp_path / "train")], count=None, whole=False)


@pytest.mark.parametrize("method", ["", "hog", "sift/svm", "hog/lda/svm", "hog/cnn", "hog/pca/pca/svm"])
def test_an_unknown_method_lists_the_known_ones(method):
    with pytest.raises(BeltsortError, match="lbp-invariant"):
        settings_for(method, ClassifierSettings())
