"""Photos as people take them: every pose is taught, and what is skipped is named and shown."""

import cv2
import numpy as np
import pytest

from beltsort.config import Config
from beltsort.jobs.teach import teach_from
from beltsort.jobs.train import train_from
from beltsort.wiring import load_setup
from edge.vision.geometry import Geometry
from edge.vision.stills import find_parts, shared_backdrop
from models.base.errors import BeltsortError
from models.geometry import measure
from models.parts import is_surface
from models.samples.store import SampleStore
from tests.drawn_parts import drawn, photo, write_photos


@pytest.fixture
def config(tmp_path):
    return Config.model_validate({"data_dir": tmp_path / "data"})


def table(seed=0, level=200):
    return np.random.default_rng(seed).normal(level, 1.5, (240, 320, 3)).astype(np.uint8)


def teach(config, tmp_path, pictures):
    (tmp_path / "photos").mkdir()
    for number, picture in enumerate(pictures):
        cv2.imwrite(str(tmp_path / "photos" / f"{number}.png"), picture)
    return teach_from(config, "part", [str(tmp_path / "photos")], None, False)


@pytest.mark.parametrize(
    "halves", [((215,) * 3, (215,) * 3), ((40, 60, 170), (218,) * 3), ((40, 60, 170), (20,) * 3)]
)
def test_pale_and_two_tone_parts_come_out_whole_without_their_shadow(halves):
    shadow = cv2.GaussianBlur(cv2.rectangle(np.zeros((240, 320)), (108, 110, 120, 40), 0.25, -1), (0, 0), 7)
    picture = (table() * (1 - shadow[..., None])).astype(np.uint8)
    picture[100:140, 100:160], picture[100:140, 160:220] = halves
    assert measure(find_parts(picture)[0].view.mask) == pytest.approx((120, 40), abs=3)


def test_a_folder_shows_what_is_machinery_and_a_part_that_never_moves_is_not():
    def with_part(seed, centre, machinery):
        picture = table(seed)
        if machinery:
            cv2.rectangle(picture, (120, 80, 80, 60), (30, 30, 30), -1)
        return cv2.circle(picture, centre, 18, (60, 90, 170), -1)

    moving = [with_part(n, (40 + 30 * n, 190), True) for n in range(8)]
    still = [with_part(n, (160, 120), False) for n in range(8)]
    for pictures, centre in [(moving, (40, 190)), (still, (160, 120))]:
        [part] = find_parts(pictures[0], backdrop=shared_backdrop(pictures, Geometry()))
        assert (part.x, part.y) == pytest.approx(centre, abs=2)


def test_a_large_pose_is_no_clump(config, tmp_path):
    def arch(number):
        picture = table(number)
        cv2.rectangle(picture, (70, 90, 180, 20 if number % 3 else 70), (40, 40, 190), -1)
        return cv2.ellipse(picture, (160, 160), (65, 48), 0, 180, 360, (200,) * 3, -1)

    assert teach(config, tmp_path, map(arch, range(12))).parts == 12


def test_skipped_photos_are_named_and_shown_and_stop_nothing(config, tmp_path):
    folder = write_photos(tmp_path / "photos", "nut", range(6))
    cv2.imwrite(str(folder / "edge.png"), photo((drawn("nut", 7), 370, 40)))
    cv2.imwrite(str(folder / "bare.png"), photo())
    (folder / "3b.jpg").write_bytes(b"no picture")
    lesson = teach_from(config, "nut", [str(folder)], None, False)
    assert (lesson.parts, lesson.skipped) == (6, {"partial": 1, "empty": 1, "unreadable": 1})
    assert all(name in str(lesson) for name in ("edge.png", "bare.png", "3b.jpg", str(lesson.skipped_sheet)))
    assert cv2.imread(str(lesson.skipped_sheet)).shape[1] > 200


def test_parts_that_often_overrun_their_photos_are_taught(config, tmp_path):
    pictures = [cv2.circle(table(n), (160, 120 + 80 * (n % 2)), 60, (40, 90, 160), -1) for n in range(10)]
    assert teach(config, tmp_path, pictures).parts == 10


def test_a_part_that_fills_its_photos_is_taught_whole(config, tmp_path):
    pictures = [cv2.circle(table(n)[:, :240].copy(), (120, 120), 108, (90,) * 3, -1) for n in range(4)]
    teach(config, tmp_path, pictures)
    assert [is_surface(sample.views[0]) for sample in SampleStore(config.samples_dir).load()] == [True] * 4


def test_samples_with_no_scale_do_not_serve_a_line_with_one_until_the_user_says_so(config, tmp_path):
    teach_from(config, "nut", [str(write_photos(tmp_path / "photos", "nut", range(4)))], None, False)
    train_from(config)
    scaled = Config.model_validate({"data_dir": config.data_dir, "belt": {"mm_per_px": 0.3}})
    for refused in (load_setup, train_from):
        with pytest.raises(BeltsortError, match="train --same-position"):
            refused(scaled)
    least, most = train_from(scaled, same_position=True).kinds[0].length
    assert 12 < least < 14.8 < most < 18
    assert train_from(scaled).unit == "mm" and load_setup(scaled).model
