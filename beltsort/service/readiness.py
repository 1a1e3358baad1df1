"""Whether a config can run; whether it can replace a running one; and whether a restart could help."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from beltsort.config import Config, load_config
from beltsort.service.systemd import notify
from beltsort.wiring import Setup, load_setup
from edge.calibration import load_calibration
from edge.cameras.sources import is_on_network
from models.base.errors import BeltsortError


def runnable_setup(config: Config) -> Setup:
    setup = load_setup(config)
    if config.sorter.gates:
        prefix = f"BELTSORT_RECIPE={shlex.quote(config.recipe)} " if config.recipes else ""
        needs = {
            "port": (config.sorter.port, "set sorter.port, then test it: beltsort check"),
            "scale": (setup.geometry.mm_per_px, "beltsort calibrate scale"),
            "model": (setup.model, f"{prefix}beltsort teach LABEL, then {prefix}beltsort train"),
        }
        if missing := {need: remedy for need, (present, remedy) in needs.items() if not present}:
            raise BeltsortError(
                f"The config has gates, but there is no {' and no '.join(missing)}.",
                "\n".join(f"For the {need}: {remedy}" for need, remedy in missing.items()),
            )
        require_known_delay(config)
        setup.sorter.check_for_run(setup.model.labels if setup.model else ())
    return setup


def require_known_delay(config: Config) -> None:
    """A network camera shows the belt tenths of a second late, and its stream does not say how late."""
    if not is_on_network(config.camera.source):
        return
    corrections = load_calibration(config.calibration_dir).gates
    corrected = {name for name, correction in corrections.items() if correction.extra_lead_ms}
    if unknown := [g.name for g in config.sorter.gates if g.lead_ms is None and g.name not in corrected]:
        raise BeltsortError(
            f"The network camera's delay is not known for {', '.join(unknown)}, which would open too late.",
            "For each gate, run: beltsort calibrate gate NAME --trial; or include the delay in its lead_ms.",
        )


def fixed_while_running(config: Config, setup: Setup) -> dict[str, object]:
    """What is opened once at the start, by the name under which a person knows it."""
    return {
        "data_dir": config.data_dir,
        "the camera": (setup.camera.model_copy(update={"roi": None}).model_dump(), config.sim),
        "the sorter's wiring": setup.sorter.wiring,
        "journal": config.journal,
        "web": config.web,
        "mqtt": config.mqtt,
    }


def way_of_seeing(config: Config, setup: Setup) -> object:
    """Equal for two setups if what was learnt about the belt under one holds under the other."""
    geometry = setup.geometry
    mask = None if geometry.belt_mask is None else geometry.belt_mask.tobytes()
    # A lens cannot be compared, but its effect can.
    corners = geometry.lens and [geometry.lens.to_frame(x, y) for x in (0, 100) for y in (0, 100)]
    return (
        vars(replace(geometry, belt_mask=None, lens=None, frame_size=None)),
        mask,
        corners,
        config.segmentation,
    )


@contextmanager
def stop_if_hopeless(config_file: Path | None) -> Iterator[None]:
    try:
        yield
    except BeltsortError as error:
        if "NOTIFY_SOCKET" not in os.environ or str(error) != _lasting_refusal(config_file):
            raise
        notify(f"STATUS=stopped: {' '.join(error.cause.split())}")
        print(f"Error: {error}\nThe station stays stopped until `systemctl start`.", file=sys.stderr)
        raise SystemExit(os.EX_CONFIG) from error


def _lasting_refusal(config_file: Path | None) -> str | None:
    """What is wrong with the station's own files. A device or a mount may yet come by itself."""
    config = None
    try:
        config = load_config(config_file)
        runnable_setup(config)
    except BeltsortError as error:
        deep = config.classifier.deep if config else None
        from_outside = deep and (deep.model or deep.delegate or deep.provider)
        return None if from_outside or isinstance(error.__cause__, OSError) else str(error)
    return None
