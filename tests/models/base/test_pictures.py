import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from models.base.errors import BeltsortError
from models.base.pictures import PICTURE_SUFFIXES, is_video, list_pictures, read_picture

RGB = np.full((48, 64, 3), (200, 120, 40), np.uint8)
RGB[:16, :16] = 255


def differs(path):
    return np.abs(read_picture(path).astype(int) - RGB[..., ::-1]).mean()


@pytest.mark.parametrize("suffix", sorted({*PICTURE_SUFFIXES, ".gif"}))
def test_each_format_is_listed_and_read_and_no_damage_ends_in_a_traceback(tmp_path, suffix):
    Image.fromarray(RGB).save(path := tmp_path / f"part{suffix}")
    path = path.rename(path.with_suffix(suffix.upper()))
    assert list_pictures(tmp_path) == [path] and not is_video(path) and differs(path) < 3
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    path.write_bytes(whole[: len(whole) * 9 // 10])
    with pytest.raises(BeltsortError, match="not a readable picture"):
        read_picture(path)
    for place in rng.integers(0, min(len(whole), 300), 25):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert read_picture(path).dtype == np.uint8
        except BeltsortError as error:
            assert path.name in error.cause


@pytest.mark.parametrize("suffix", [".jpg", ".avif", ".webp", ".png", ".tif"])
def test_a_turned_photo_is_read_upright(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(path := tmp_path / f"part{suffix}", exif=exif)
    assert differs(path) < 3


@pytest.mark.parametrize(("suffix", "kind"), [(".HEIC", "HEIC"), (".dng", "raw"), (".jxl", "JPEG XL")])
def test_an_unread_format_is_refused_by_name_unless_it_has_a_twin(tmp_path, suffix, kind):
    (path := tmp_path / f"part{suffix}").write_bytes(b"photo")
    for attempt in (lambda: list_pictures(tmp_path), lambda: read_picture(path)):
        with pytest.raises(BeltsortError, match=f"is a {kind} photo"):
            attempt()
    Image.fromarray(RGB).save(tmp_path / "part.jpg")
    assert list_pictures(tmp_path) == [tmp_path / "part.jpg"]


@pytest.mark.parametrize("side", [11_000, 30_000])
def test_a_huge_picture_is_refused_by_its_header(tmp_path, side):
    Image.fromarray(RGB).save(path := tmp_path / "huge.png")
    whole = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + whole[24:29]
    path.write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
    with pytest.raises(BeltsortError, match="over 120 megapixels"):
        read_picture(path)
