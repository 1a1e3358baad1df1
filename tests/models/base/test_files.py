import cv2
import numpy as np
import pytest
from PIL import Image

from models.base.errors import BeltsortError
from models.base.files import Bundle, load_bundle, save_bundle
from models.base.pictures import list_pictures, read_picture

PICTURE = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)


def test_a_bundle_comes_back_whole(tmp_path):
    inner = Bundle({"labels": ["écrou"]}, {"weights": np.eye(2)})
    save_bundle(tmp_path / "m.npz", Bundle({}, {"weights": np.arange(3)}, {"inner": inner}), "model", 1)
    loaded = load_bundle(tmp_path / "m.npz", "model", 1)
    assert loaded.arrays["weights"].tolist() == [0, 1, 2]
    assert loaded.children["inner"].meta == inner.meta
    assert np.array_equal(loaded.children["inner"].arrays["weights"], np.eye(2))
    assert [path.name for path in tmp_path.iterdir()] == ["m.npz"]


def test_a_newer_or_damaged_bundle_is_refused(tmp_path):
    path = tmp_path / "m.npz"
    save_bundle(path, Bundle({}, {"weights": np.zeros(500)}), "model", 2)
    with pytest.raises(BeltsortError, match="format version 2"):
        load_bundle(path, "model", 1)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(BeltsortError, match="not a whole beltsort model"):
        load_bundle(path, "model", 2)


@pytest.mark.parametrize(
    "saved",
    [
        PICTURE.astype(np.uint16) * 257,
        PICTURE.astype(np.uint16) << 4,
        cv2.cvtColor(PICTURE, cv2.COLOR_BGR2BGRA),
    ],
    ids=["16 bits", "12 bits in 16", "alpha"],
)
def test_a_picture_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "pièce 1.PNG").write_bytes(cv2.imencode(".png", saved)[1].tobytes())
    assert np.array_equal(read_picture(tmp_path / "pièce 1.PNG"), PICTURE)


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PICTURE).save(tmp_path / "IMG.JPG", exif=exif)
    assert read_picture(tmp_path / "IMG.JPG").shape == (30, 20, 3)


def test_a_folder_is_listed_in_natural_order_without_strays(tmp_path):
    for name in ("10.jpg", "2.JPG", "Thumbs.db", "._2.JPG", "notes.txt"):
        (tmp_path / name).touch()
    assert [path.name for path in list_pictures(tmp_path)] == ["2.JPG", "10.jpg"]
    (tmp_path / "IMG_1.HEIC").touch()
    with pytest.raises(BeltsortError, match="HEIC"):
        list_pictures(tmp_path)
