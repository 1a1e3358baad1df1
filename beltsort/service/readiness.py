"""Whether a config, with its calibration and model, can run; and whether it can replace a running one."""

import shlex
from dataclasses import replace

from beltsort.config import Config
from beltsort.wiring import Setup, load_setup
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
        setup.sorter.check_for_run(setup.model.labels if setup.model else ())
    return setup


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
