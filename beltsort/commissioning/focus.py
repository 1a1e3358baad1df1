"""`calibrate focus`."""

import sys
from contextlib import suppress

from beltsort.commissioning.footage import Footage
from beltsort.config import Config
from calibration.drawings import captioned
from calibration.meters import crop, sharpness
from edge.calibration import load_calibration
from edge.vision.grid import Grid
from models.base.pictures import write_picture

METER_EVERY_S, LOG_EVERY_S = 0.15, 1.0
UNWATCHED_S = 10.0
METER_WIDTH = 40


def show_focus(config: Config, source: str | None, seconds: float | None) -> None:
    """Stores nothing but a picture."""
    calibration, terminal = load_calibration(config.calibration_dir), sys.stderr.isatty()
    best = now = 0.0
    shown_t, picture = -float("inf"), None
    with Footage(config, source) as footage, suppress(KeyboardInterrupt):
        roi = config.camera.roi or (
            calibration.roi if calibration.frame_size == footage.frame_size() else None
        )
        if footage.endless:
            print(
                "Stop the belt, lay print on it, and turn the focus to the peak. Ctrl-C ends.",
                file=sys.stderr,
            )
            seconds = seconds or (None if terminal else UNWATCHED_S)
        for frame in footage.play(seconds, encoder=False):
            if frame.t - shown_t >= (METER_EVERY_S if terminal else LOG_EVERY_S):
                shown_t, picture = (
                    frame.t,
                    crop(frame.image, Grid.over(frame.image, roi, config.segmentation).roi),
                )
                now = sharpness(picture)
                best = max(best, now, 1e-6)
                bar = ("#" * round(METER_WIDTH * now / best)).ljust(METER_WIDTH, ".")
                print(f"{bar} {now:6.1f}  best {best:6.1f}", end="\r" if terminal else "\n", file=sys.stderr)
    if picture is not None:
        reading = f"Sharpness {now:.1f}: {now / best:.0%} of the best seen."
        write_picture(path := config.calibration_dir / "focus.jpg", captioned(picture, [reading]))
        print(f"\n{reading}\nLook at {path}")
