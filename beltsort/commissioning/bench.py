"""What every step of `calibrate` works with."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from beltsort.calibrating import calibration_for, store
from beltsort.commissioning.footage import Footage
from beltsort.config import Config, load_config
from calibration.drawings import captioned
from calibration.findings import Finding, table
from calibration.survey import Survey, survey
from edge.calibration import Calibration
from edge.cameras.settings import kind_of
from edge.vision.geometry import Geometry
from models.base.pictures import Picture, write_picture

LIVE_S, CLIP_S = 10.0, 60.0


@dataclass
class Bench:
    config: Config
    footage: Footage
    calibration: Calibration
    """The steps change it. It is stored only once all of them have succeeded."""
    seconds: float
    pictures: dict[str, Picture] = field(default_factory=dict)

    @property
    def geometry(self) -> Geometry:
        geometry = self.calibration.geometry(self.config.camera, self.config.belt)
        if kind_of(self.config.camera.source) == "sim" and geometry.mm_per_px is None:
            return replace(geometry, mm_per_px=self.config.sim.mm_per_px)
        return geometry

    def survey(self, geometry: Geometry | None = None) -> Survey:
        frames = self.footage.play(self.seconds, encoder=False)
        return survey(frames, geometry or self.geometry, self.config.segmentation, live=self.footage.live)

    def tell(self, findings: Iterable[Finding]) -> None:
        if text := table(findings):
            print(text, flush=True)

    def draw(self, step: str, picture: Picture, *caption: str) -> None:
        self.pictures[step] = captioned(picture, caption)


@contextmanager
def open_bench(
    config_file: Path | None,
    source: str | None,
    seconds: float | None,
    *,
    locked: bool = True,
    anew: bool = False,
) -> Iterator[Bench]:
    """Only a step that starts `anew` takes a picture of another size, since that drops what was measured."""
    config = load_config(config_file)
    with Footage(config, source, locked=locked) as footage:
        calibration, findings = calibration_for(config, footage.frame_size(), anew=anew)
        bench = Bench(config, footage, calibration, seconds or (LIVE_S if footage.endless else CLIP_S))
        bench.tell(findings)
        yield bench
    changed = store(config, bench.calibration)
    if outdated := bench.calibration.outdated_gates(bench.geometry.direction):
        reading = f"{', '.join(outdated)}: measured in an earlier picture, so `run` will not start"
        bench.tell([Finding("gates", reading, "fail", "Measure again: beltsort calibrate gate")])
    if changed:
        print(f"\nStored as calibration {bench.calibration.name}. To go back: beltsort calibrate undo")
    else:
        print(f"\nNothing changed: the calibration is still {bench.calibration.name}.")
    for step, picture in bench.pictures.items():
        write_picture(path := config.calibration_dir / f"{step}.jpg", picture)
        print(f"Look at {path}")
