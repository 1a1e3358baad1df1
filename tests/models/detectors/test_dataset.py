import cv2
import numpy as np
import pytest

from models.base.errors import BeltsortError
from models.base.pictures import read_picture
from models.detectors.dataset import DatasetScenes, read_dataset
from models.detectors.scenes import ComposedScenes
from models.samples.store import SampleStore

BOX = "1 0.5 0.25 0.2 0.1\n"


def write(folder, files):
    picture = np.zeros((200, 300), np.uint8)
    picture[40:60, 120:180] = 255
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(cv2.imencode(".png", picture)[1] if text is None else text.encode())
    return folder


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "names: [no, 08]", "train/images/a.png": None, "train/labels/a.txt": BOX},
        {"set.yml": "names:\n  1: 08\n  0: no", "images/train/a.b.png": None, "labels/train/a.b.txt": BOX},
        {"classes.txt": "\ufeffno \r\n08\r\n\r\n", "A.PNG": None, "a.TXT": f"\ufeff\r\n{BOX[:-1]}\t\r\n"},
        {"obj.names": "no\n08", "Images/a.png": None, "Labels/a.txt": "1.0 .4 .2 .6 .2 .6 .3", "._a.png": ""},
    ],
)
def test_data_sets_as_people_save_them_read_alike(tmp_path, files):
    labels, [photo] = read_dataset(write(tmp_path, files))
    assert labels == ["no", "08"]
    assert list(photo.classes) == [1]
    assert photo.boxes[0] == pytest.approx([0.4, 0.2, 0.6, 0.3])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"a.txt": BOX + "1 0,5 0,25 0,2 0,1"}, "a.txt, line 2: .* is not a box"),
        ({"a.txt": "1 150 50 60 20"}, "line 1: .* is not a box"),
        ({"a.txt": "1 0.5 0.25 0.2 nan"}, "is not a box"),
        ({"a.txt": "1 0.5 0.25 0.2"}, "is not a box"),
        ({"a.txt": "2 0.5 0.25 0.2 0.1"}, "there is no class 2"),
        ({"a.txt": ""}, "No training picture"),
        ({"data.yaml": "nc: 2"}, "names no classes"),
        ({"data.yaml": "names: [a, b"}, "is not YAML"),
        ({"data.yaml": "names: {1: a, 2: b}"}, "numbered from 0"),
        ({"data.yaml": "names: [a, a]"}, "the same name"),
    ],
)
def test_a_bad_data_set_is_refused_with_the_place(tmp_path, changes, cause):
    with pytest.raises(BeltsortError, match=cause):
        read_dataset(write(tmp_path, {"data.yaml": "names: [a, b]", "a.png": None, "a.txt": BOX} | changes))


def test_boxes_follow_their_parts_into_a_scene(tmp_path):
    scenes = DatasetScenes(
        *read_dataset(write(tmp_path, {"classes.txt": "a\nb", "a.png": None, "a.txt": BOX})), 150
    )
    random, checked = np.random.default_rng(0), 0
    for scene in (scenes.draw(128, 128, random) for _ in range(30)):
        if len(scene.boxes) and ((scene.boxes > 0) & (scene.boxes < 128)).all():
            grey = scene.image[..., 1]
            x, y, width, height = cv2.boundingRect(np.uint8(grey > 0.7 * grey.max()))
            assert scene.boxes[0] == pytest.approx([x, y, x + width, y + height], abs=1.5)
            checked += 1
    assert checked > 10


def test_composed_parts_touch_and_lie_in_their_boxes(samples):
    scenes, random, touching = ComposedScenes(samples, [], 1.0, None), np.random.default_rng(0), 0
    for scene in (scenes.draw(256, 192, random) for _ in range(20)):
        for number, box in enumerate(scene.boxes, 1):
            points = cv2.findNonZero(np.uint8(scene.owners == number)).reshape(-1, 2)
            assert (points >= box[:2] - 2).all() and (points <= box[2:] + 2).all()
        touching += len(scene.boxes) - (cv2.connectedComponents(scene.owners)[0] - 1)
    assert touching > 20


def test_export_writes_a_data_set_that_reads_back(tmp_path, beltsort, samples):
    assert "no samples" in beltsort("export", "set", ok=False).stderr
    store = SampleStore(tmp_path / "data" / "samples")
    for sample in samples[::6]:
        store.add(sample.label, sample.views)
    store.add_belt(np.full((240, 320, 3), 45, np.uint8), np.zeros((240, 320), np.uint8), 0.5)
    beltsort("export", "set", "--pictures", 20)
    labels, photos = read_dataset(tmp_path / "set" / "data.yaml")
    assert labels == ["key", "nut", "screw"]
    assert [photo.held_out for photo in photos] == [False] * 18 + [True] * 2
    for photo in photos:
        green = read_picture(photo.path)[..., 1]
        bright = green > np.median(green) + 50
        assert bright.shape == (240, 320) and bright.any()
        for left, top, right, bottom in (photo.boxes * (320, 240, 320, 240)).round().astype(int):
            bright[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2] = False
        assert not bright.any()
    assert "is not empty" in beltsort("export", "set", ok=False).stderr
