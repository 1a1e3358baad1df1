"""Belts, each drawn once as a loop that runs to the right."""

import math

import cv2
import numpy as np

from edge.sim.scene import Scene
from models.base.pictures import Picture, as_grey

LINK_MM = 12.7
LOOP_VIEWS = 2.7
_COLOURS = {
    "rubber": (46, 44, 43),
    "white": (218, 224, 226),
    "woven": (74, 88, 98),
    "modular": (150, 88, 38),
    "green": (72, 104, 30),
    "smooth": (52, 50, 50),
}


def mottle(rng: np.random.Generator, shape: tuple[int, ...], grain_px: float, stretch: float = 1) -> Picture:
    """Smooth noise with a spread of about 1."""
    grain_px = max(grain_px, 1)
    coarse = math.ceil(shape[0] / grain_px) + 1, math.ceil(shape[1] / grain_px / stretch) + 1
    return cv2.resize(rng.standard_normal(coarse, np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def draw_belt(scene: Scene, length_px: int, width_px: int) -> tuple[Picture, int]:
    """The loop followed by its own first `length_px` + 1 columns, and the length of the loop."""
    rng = np.random.default_rng([scene.seed, 0, 1])
    per_mm = 1 / scene.mm_per_px
    links = math.ceil(LOOP_VIEWS * length_px / per_mm / LINK_MM)
    loop_px = round(links * LINK_MM * per_mm)
    link = np.arange(loop_px, dtype=np.float32)[None, :] * (links / loop_px)
    across_mm = np.arange(width_px, dtype=np.float32)[:, None] / per_mm

    def grain(size_mm: float, stretch: float = 1) -> Picture:
        # Fading its surplus end into its start leaves no joint.
        lap = loop_px // 8
        noise = mottle(rng, (width_px, loop_px + lap), size_mm * per_mm, stretch)
        fade = np.linspace(0, np.pi / 2, lap, dtype=np.float32)
        noise[:, :lap] = noise[:, :lap] * np.sin(fade) + noise[:, loop_px:] * np.cos(fade)
        return noise[:, :loop_px]

    if scene.belt == "smooth":
        shade = np.ones((width_px, loop_px), np.float32)
    elif scene.belt == "woven":
        warp, weft = np.sin(link * 10 * np.pi), np.sin(across_mm * 2 * np.pi / 2.54)
        shade = 1 + 0.17 * warp * weft + 0.05 * grain(0.6, 6) + 0.04 * grain(0.6) + 0.02 * grain(14)
    elif scene.belt == "modular":
        shade = _links(link, across_mm) * rng.normal(1, 0.02, links).astype(np.float32)[link.astype(int)]
        shade *= 1 + 0.02 * grain(0.7) + 0.015 * grain(10)
    else:
        depth = {"rubber": 0.1, "green": 0.05, "white": 0.014}[scene.belt]
        shade = 1 + depth * (grain(0.6) + 0.5 * grain(2.2) + 0.35 * grain(1, 40) + 0.3 * grain(16))
    loop = cv2.merge([cv2.convertScaleAbs(shade, alpha=level) for level in _COLOURS[scene.belt]])
    if scene.worn:
        loop = _wear(loop, grain(22) + 0.25 * grain(4), per_mm, rng)
    strip = np.concatenate([loop, loop[:, : length_px + 1]], axis=1)
    return (as_grey(strip) if scene.grey else strip), loop_px


def _links(link: Picture, across_mm: Picture) -> Picture:
    """Plastic modules whose hinges interlock like fingers."""
    finger = np.clip(4 * np.sin(across_mm * 2 * np.pi / LINK_MM), -1, 1)
    from_joint_mm = ((link + 0.14 * finger) % 1 - 0.5) * LINK_MM
    between_fingers = (np.abs(link % 1 - 0.5) < 0.16) * (1 - finger**2)
    gap = np.maximum(np.exp(-((from_joint_mm / 0.5) ** 2)), between_fingers)
    return 1 - 0.6 * gap + 0.16 * np.exp(-(((from_joint_mm - 1.1) / 0.5) ** 2))


def _wear(loop: Picture, blotches: Picture, per_mm: float, rng: np.random.Generator) -> Picture:
    height, length = loop.shape[:2]
    stain = 0.3 * np.clip((blotches - 1.4) * 2, 0, 1) + 0.1 * np.clip((-blotches - 1.2) * 1.5, 0, 1)
    dirt = np.where(blotches[..., None] > 0, (10, 22, 30), (135, 145, 150)).astype(np.uint8)
    loop = cv2.blendLinear(dirt, loop, stain, 1 - stain)
    usual = np.array(cv2.mean(loop)[:3])
    seam = int(length * rng.uniform(0.2, 0.8))
    for offset_mm, colour in ((0, usual * 0.5), (1.2, usual * 1.1 + 22)):
        x = seam + round(offset_mm * per_mm)
        cv2.line(loop, (x, 0), (x + height // 8, height), colour.tolist(), math.ceil(per_mm), cv2.LINE_AA)
    for _ in range(round(length * height / per_mm**2 / 400)):
        centre = rng.integers((length, height)) * 16
        radius = round(rng.uniform(0.1, 0.45) * per_mm * 16)
        cv2.circle(loop, centre.tolist(), radius, [rng.uniform(90, 190)] * 3, -1, cv2.LINE_AA, 4)
    return loop
