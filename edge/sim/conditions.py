"""Named troubles of real lines. Each is a change to a scene, so they can be combined."""

from dataclasses import replace
from typing import Any

from edge.sim.scene import Mishap, Scene
from models.base.errors import BeltsortError

CONDITIONS: dict[str, dict[str, Any]] = {
    "plain": {},
    "white": {"belt": "white"},
    "woven": {"belt": "woven"},
    "modular": {"belt": "modular"},
    "worn": {"worn": True},
    "worn-white": {"worn": True, "belt": "white"},
    "shadows": {"belt": "green", "shadow": 0.45},
    "glints": {"glints": 1.0},
    "dark-and-bright": {"belt": "woven", "kinds": ("screw-black", "nut-black", "bolt", "washer", "coin")},
    "holes": {"belt": "modular", "kinds": ("washer-m16", "washer", "nut-m12", "key")},
    "drift": {"drift": 0.25},
    "flicker": {"flicker": 0.12},
    "light-step": {"step": 0.3, "light_period_s": 8},
    "vignetting": {"vignetting": 0.45},
    "white-balance": {"belt": "green", "colour_shift": 0.15},
    "stops": {"speeds": ((0, 1), (5, 1), (5.4, 0), (8, 0), (8.4, 1)), "repeat_speeds": True},
    "long-stop": {"speeds": ((0, 1), (5, 1), (5.4, 0), (125.4, 0), (125.8, 1))},
    "speed-changes": {"speeds": ((0, 0.5), (3, 0.5), (4, 1.5), (7, 1.5), (8, 0.5)), "repeat_speeds": True},
    "jogs": {"speeds": ((0, 1), (5, 1), (5.6, -0.5), (6.2, -0.5), (6.8, 1)), "repeat_speeds": True},
    "dropped-frames": {"dropped": 0.15},
    "loaded": {"loaded": True},
    "crowded": {"kinds": ("coin", "coin-28-copper", "nut-m12"), "in_view": 56, "gap_mm": 2, "loaded": True},
    "skew": {"skew_deg": 4},
    "tilt": {"tilt": 0.2},
    "machinery": {"rails_mm": 22, "machinery": True},
    "bands": {"bands": 0.25},
    "rolling": {"rolling": 0.25},
    "edge-cut": {"edge_cut": 0.2},
    "overlong": {"overlong": 0.04},
    "touching": {"touching": 0.4},
    "smooth-sparse": {"belt": "smooth", "single_file_mm": 510},
}
"""Sorting must go on under each of these."""

FAILURES: dict[str, dict[str, Any]] = {
    "dead-lamp": {"mishaps": (Mishap("dead_lamp", 10, 20),)},
    "covered-lens": {"mishaps": (Mishap("covered", 10, 20),)},
    "defocused-lens": {"mishaps": (Mishap("defocused", 10, 20),)},
    "frozen-picture": {"mishaps": (Mishap("frozen", 10, 20),)},
}
"""Each of these must raise a fault or a warning."""


def under(scene: Scene, *conditions: str) -> Scene:
    known = CONDITIONS | FAILURES
    for name in conditions:
        if name not in known:
            raise BeltsortError(
                f"The simulator has no condition `{name}`.", f"Use one of {', '.join(known)}."
            )
        scene = replace(scene, **known[name])
    return scene
