import shutil
import subprocess
from contextlib import closing
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from edge.cameras.settings import CameraSettings
from edge.cameras.sources import frames, open_camera
from models.base.errors import BeltsortError
from models.base.pictures import write_picture


def play(path, **settings):
    with closing(open_camera(CameraSettings(**settings), path)) as camera:
        return list(frames(camera))


def marked(number):
    """A white corner at the top left, on a level that tells the frame's number."""
    image = np.full((48, 64, 3), 20 + 4 * number, np.uint8)
    image[:16, :16] = 255
    return image


def film(path, times_ms, codec="libx264", pix_fmt="yuv420p", rotation=0, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25, width=64, height=48, pix_fmt=pix_fmt)
        if path.suffix != ".avi":
            stream.cctx.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, ms in enumerate(times_ms):
            frame = av.VideoFrame.from_ndarray(marked(number), "bgr24")
            frame.pts, frame.time_base = ms, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def test_a_variable_frame_rate_keeps_its_own_times(tmp_path):
    times_ms = [0, 33, 50, 120, 153, 400, 417]
    played = play(film(tmp_path / "vidéo du téléphone: 1.MOV", times_ms))
    assert [round(frame.t * 1000) for frame in played] == times_ms


@pytest.mark.parametrize("degrees", [0, 90, -90, 180])
def test_a_phone_video_plays_upright(tmp_path, degrees):
    image = play(film(tmp_path / "phone.mp4", [0, 40], rotation=degrees))[0].image
    assert image.flags.c_contiguous
    assert np.abs(image.astype(int) - np.rot90(marked(0), degrees // 90)).mean() < 4


def test_b_frames_in_an_avi_come_in_order_and_evenly(tmp_path):
    played = play(film(tmp_path / "clip.avi", range(0, 1200, 40)))
    assert np.allclose([frame.t for frame in played], np.arange(30) * 0.04)


def test_joined_clips_do_not_turn_time_back(tmp_path):
    once = film(tmp_path / "once.ts", range(0, 400, 40)).read_bytes()
    (tmp_path / "twice.ts").write_bytes(once + once)
    steps = np.diff([frame.t for frame in play(tmp_path / "twice.ts")])
    assert len(steps) >= 17
    assert steps.min() > 0


def test_a_gif_plays_by_its_delays(tmp_path):
    first, *rest = (Image.fromarray(marked(number)) for number in range(3))
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=[60, 200, 70])
    played = play(tmp_path / "a.gif")
    assert [frame.t for frame in played] == pytest.approx([0, 0.06, 0.26])
    assert np.array_equal(played[2].image, marked(2))


@pytest.mark.parametrize("pix_fmt", ["gray", "gray16le"])
def test_grey_video_stays_single_channel(tmp_path, pix_fmt):
    image = play(film(tmp_path / "grey.mkv", [0], "ffv1", pix_fmt))[0].image
    assert (image.shape, image.dtype, image[0, 0]) == ((48, 64), np.uint8, 255)


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi"])
def test_a_clip_cut_short_plays_its_whole_frames_and_says_so(tmp_path, caplog, name):
    path = film(tmp_path / name, range(0, 2000, 40), "mjpeg", "yuvj420p", movflags="faststart")
    whole = play(path)
    assert "cut short" not in caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    played = play(path)
    assert 10 < len(played) < len(whole)
    assert all(np.array_equal(a.image, b.image) for a, b in zip(played, whole, strict=False))
    assert "cut short" in caplog.text


@pytest.mark.parametrize("content", [b"", b"not a video\n" * 100])
def test_a_file_that_is_no_video_is_named(tmp_path, content):
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(BeltsortError, match=r"clip\.mp4 is not a readable video"):
        play(tmp_path / "clip.mp4")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BeltsortError, match="no video or folder"):
        play(tmp_path / "clip.mp4")


def test_a_folder_plays_photos_as_people_save_them(tmp_path):
    upright = marked(0)
    write_picture(tmp_path / "pièce 1.png", upright)
    cv2.imwrite(str(tmp_path / "pièce 2.tiff"), upright.astype(np.uint16) * 257)
    cv2.imwrite(str(tmp_path / "pièce 3.png"), cv2.cvtColor(upright, cv2.COLOR_BGR2BGRA))
    cv2.imwrite(str(tmp_path / "pièce 4.png"), upright[..., 0])
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "Pièce 10.JPG", exif=exif, quality=98)
    for stray in ("Thumbs.db", ".DS_Store", "._pièce 1.png"):
        (tmp_path / stray).write_bytes(b"stray")
    played = play(tmp_path, fps=10)
    assert [frame.t for frame in played] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert all(np.abs(frame.image.astype(int) - upright).max() <= 2 for frame in played)


def test_a_folder_of_mixed_sizes_names_the_odd_one(tmp_path):
    write_picture(tmp_path / "1.png", marked(0))
    write_picture(tmp_path / "2.png", marked(0)[:32])
    with pytest.raises(BeltsortError, match=r"2\.png is 64×32"):
        play(tmp_path)


def moving_square(x):
    image = np.full((96, 128, 3), 40, np.uint8)
    image[32:64, x : x + 32] = (60, 90, 240)
    return image


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize(
    ("name", "how", "step"),
    [
        ("top.ts", "-vf interlace=lowpass=0 -flags +ilme+ildct -c:v libx264", 2),
        ("bottom.mkv", "-vf interlace=scan=bff:lowpass=0 -flags +ilme+ildct -c:v libx264", 2),
        ("bottom.mpg", "-vf interlace=scan=bff:lowpass=0 -flags +ilme+ildct -c:v mpeg2video -q 2", 2),
        ("squeezed.mp4", "-vf scale=96:96,setsar=4/3", 1),
    ],
)
def test_interlaced_and_anamorphic_video_gives_the_clean_picture(tmp_path, name, how, step):
    clean = [moving_square(x) for x in range(0, 96, 8)]
    command = f"ffmpeg -v error -f rawvideo -pix_fmt bgr24 -s 128x96 -r 50 -i - -pix_fmt yuv420p {how} {name}"
    subprocess.run(command.split(), input=np.stack(clean).tobytes(), cwd=tmp_path, check=True)
    for frame, image in zip(play(tmp_path / name), clean[::step], strict=True):
        assert ((frame.image[..., 2] > 140) != (image[..., 2] > 140)).sum() <= 70


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"), [("a.h264", "libx264", "yuv420p"), ("a.mjpeg", "mjpeg", "yuvj420p")]
)
def test_a_bare_stream_plays_at_the_given_rate_or_says_which_it_takes(tmp_path, caplog, name, codec, pix_fmt):
    path = film(tmp_path / name, range(0, 400, 40), codec, pix_fmt)
    assert [frame.t for frame in play(path, fps=60)] == pytest.approx(np.arange(10) / 60)
    assert not caplog.text
    play(path)
    assert "set camera.fps" in caplog.text


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_no_damage_to_a_video_ends_in_a_traceback(tmp_path, name):
    whole, rng = film(tmp_path / name, range(0, 200, 40)).read_bytes(), np.random.default_rng(0)
    for _ in range(100):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.integers(0, len(whole), 8)] = rng.integers(0, 256, 8)
        damaged.tofile(tmp_path / name)
        try:
            assert (np.diff([frame.t for frame in play(tmp_path / name)]) > 0).all()
        except BeltsortError as error:
            assert name in error.cause
