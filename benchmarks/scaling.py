"""Each command and page request at a usual size, and at ten times that size."""

import argparse
import itertools
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2

from beltsort.jobs.teach import teach_camera
from benchmarks import journal
from benchmarks.markdown import header, row
from benchmarks.start_up import BELTSORT, running_line
from edge.sim.camera import SimCamera
from edge.sim.scene import Scene
from edge.vision.settings import SegmentationSettings
from models.samples.store import SampleStore
from tests.taught_line import at_speed, lessons

SCENE = at_speed(Scene(belt="rubber", kinds=("screw", "nut", "key", "coin"), seed=7), 24)
FORTY_KINDS = [
    f"{shape}-{size}-{finish}"
    for shape, size in itertools.product(("screw", "bolt", "nut", "washer"), (4, 5, 6, 8, 10))
    for finish in ("steel", "brass")
]
CONFIG = """\
camera: {{source: sim}}
sim: {{kinds: [screw, nut, key, coin, washer]}}
belt: {{mm_per_px: 0.25}}
web: {{listen: "127.0.0.1:{port}"}}
"""
INSPECTING = "inspection: {coin: [template, scratch], nut: [template]}"
PAGES = ["/", "/api/status", "/metrics", "/page/frame", "/page/rejects", "/page/history"]
PAGES += ["/page/report?since=8h", "/page/setup"]
SHARED_FOR_S = 2.1
"""The page gives all viewers one answer for up to so long."""

Cost = tuple[str, float, float | None]
"""What was done, its wall time, and its peak memory in MB."""


def commands(folder: Path, *lines: str) -> Iterator[Cost]:
    for line in lines:
        began_t, quiet = time.monotonic(), subprocess.DEVNULL
        # GNU time, because a forked child would inherit this process's own peak.
        measured = ["time", "-f%M", "-o", folder / "peak", *BELTSORT, *line.split()]
        subprocess.run(measured, cwd=folder, stdout=quiet, stderr=quiet, check=True)
        yield line, time.monotonic() - began_t, int((folder / "peak").read_text()) / 1000


def requests(folder: Path, paths: Sequence[str]) -> Iterator[Cost]:
    """The second of two, since the first loads the page's code."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "config.yaml").write_text(CONFIG.format(port=port))
    with running_line(folder):
        for _ in range(2):
            time.sleep(SHARED_FOR_S)
            connection, costs = HTTPConnection("127.0.0.1", port), []
            for path in paths:
                began_t = time.monotonic()
                connection.request("GET", path)
                answer = connection.getresponse()
                assert answer.read() and answer.status == 200, path
                costs.append((f"GET {path}", time.monotonic() - began_t, None))
    yield from costs


def teach(folder: Path, kinds: Sequence[str], parts: int) -> None:
    for kind, clip in lessons(at_speed(replace(SCENE, kinds=kinds), 60), parts).items():
        store = SampleStore(folder / "data/samples")
        teach_camera(store, kind, SimCamera(clip), clip.geometry, SegmentationSettings())


def film(path: Path, scene: Scene, frames: int) -> None:
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), scene.fps, scene.size)
    for frame in itertools.islice(SimCamera(scene), frames):
        video.write(frame.image)
    video.release()


def samples(folder: Path, times: int) -> Iterator[Cost]:
    """120 parts of 4 kinds"""
    teach(folder, SCENE.kinds, 30 * times)
    (folder / "inspecting.yaml").write_text(INSPECTING)
    yield from commands(folder, "train -c inspecting.yaml", "train", "samples list", "samples sheet nut")
    yield from commands(folder, "export set --pictures 100")
    yield from requests(folder, ["/page/setup"])
    yield from commands(folder, "samples relabel nut other")


def kinds(folder: Path, times: int) -> Iterator[Cost]:
    """4 kinds of 30 parts"""
    taught = FORTY_KINDS[:: 10 // times]
    teach(folder, taught, 30)
    film(folder / "clip.avi", replace(SCENE, kinds=taught), 300)
    yield from commands(folder, "train", "replay clip.avi")


def photos(folder: Path, times: int) -> Iterator[Cost]:
    """40 photos"""
    for kind, number in itertools.product(SCENE.kinds, range(10 * times)):
        (folder / "photos" / kind).mkdir(parents=True, exist_ok=True)
        scene = replace(SCENE, size=(640, 480), kinds=[kind], seed=number, count=1, in_view=1)
        camera = SimCamera(at_speed(scene, 160))
        picture = next(frame.image for frame in camera if camera.parts and frame.t >= camera.parts[0].t)
        cv2.imwrite(str(folder / "photos" / kind / f"{number}.jpg"), picture)
    for kind in SCENE.kinds[1:]:
        list(commands(folder, f"teach {kind} photos/{kind}"))
    yield from commands(folder, "teach screw photos/screw")
    list(commands(folder, "train"))
    yield from commands(folder, "evaluate photos", "compare photos photos --only hog-lbp/svm")
    yield from commands(folder, "inspect photos/coin --check scratch")


def video(folder: Path, times: int) -> Iterator[Cost]:
    """300 frames of 720p"""
    teach(folder, SCENE.kinds, 30)
    list(commands(folder, "train"))
    film(folder / "clip.avi", SCENE, 300 * times)
    yield from commands(folder, "replay clip.avi --parts parts.jsonl", "replay clip.avi --expect parts.jsonl")
    yield from commands(
        folder, "replay clip.avi --annotate seen.mp4", "calibrate clip.avi", "teach any clip.avi"
    )


def crowd(folder: Path, times: int) -> Iterator[Cost]:
    """8 parts in view"""
    small = ["nut-m5", "washer-m4"]
    teach(folder, small, 30)
    list(commands(folder, "train"))
    film(folder / "clip.avi", replace(SCENE, kinds=small, in_view=8 * times), 300)
    yield from commands(folder, "replay clip.avi")


def records(folder: Path, times: int) -> Iterator[Cost]:
    """200,000 records"""
    journal.fill(folder / "data/journal", 200_000 * times)
    yield from commands(folder, "report", "report --since all", "report --since all --parts all.jsonl")
    yield from requests(folder, PAGES)


AXES: dict[str, Callable[[Path, int], Iterator[Cost]]] = {
    axis.__name__: axis for axis in (samples, kinds, photos, video, crowd, records)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=list(AXES), default=list(AXES))
    header("Usual size", "Command or request", "Time, s", "At ten times", "Memory, MB", "At ten times")
    for name in parser.parse_args().rows:
        costs = []
        for times in 1, 10:
            with TemporaryDirectory() as folder:
                Path(folder, "config.yaml").write_text(CONFIG.format(port=0))
                costs.append(list(AXES[name](Path(folder), times)))
        for (what, *usual), (_, *tenfold) in zip(*costs, strict=True):
            times_s, peaks_mb = zip(usual, tenfold, strict=True)
            cells = [f"{s:.3f}" if s < 0.1 else f"{s:.1f}" for s in times_s]
            row(AXES[name].__doc__, f"`{what}`", *cells, *(f"{mb:.0f}" if mb else "" for mb in peaks_mb))


if __name__ == "__main__":
    main()
