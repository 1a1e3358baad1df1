"""The look of one part: drawn as lit metal, or cut out of a photo. The belt runs to the right."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from edge.sim.belts import mottle
from edge.sim.scene import DefectKind, Scene
from edge.sim.shapes import FINISHES, Field, design
from models.base.pictures import Picture, as_colour, as_grey
from models.parts import View

DEALING_PRIME = 1_000_003
SHADOW_MM = 9.0
"""The length of a wholly black shadow."""


@dataclass(frozen=True, eq=False)
class Sprite:
    """A frame shows `paint + belt × clear / 255`."""

    paint: Picture
    clear: Picture
    glint: Picture | None
    mask: Picture
    centroid: np.ndarray
    """x and y in its own pixels."""
    outline_mm: np.ndarray
    """Points along and across the belt, from the centroid."""
    length_mm: float
    width_mm: float
    defect_mm: tuple[float, float] | None
    """Where its defect is, from the centroid."""


@dataclass
class _Surface:
    colour: Field
    cover: Field
    """The share of each pixel that is part."""
    length_mm: float
    width_mm: float
    defect_px: np.ndarray | None = None


def make_sprite(
    scene: Scene, kind: str, look: int, angle_deg: float, defect: DefectKind | None = None
) -> Sprite:
    rng = np.random.default_rng([scene.seed, look])
    if views := scene.cutouts.get(kind):
        # Dealt in large strides, not drawn by lot, so that a short clip repeats none.
        view = views[(scene.seed + look) * DEALING_PRIME % len(views)]
        surface = _cut_out(view, angle_deg, scene.mm_per_px)
    else:
        surface = _draw(kind, angle_deg, defect, scene.mm_per_px, rng)

    shadow_px = scene.shadow * SHADOW_MM / scene.mm_per_px
    pad = math.ceil(1.6 * shadow_px + 6 * scene.glints) + 3
    paint, cover = (
        cv2.copyMakeBorder(layer, pad, pad, pad, pad, cv2.BORDER_CONSTANT)
        for layer in (surface.colour, surface.cover)
    )
    cast = np.roll(cover, (round(0.8 * shadow_px), round(0.6 * shadow_px)), (0, 1))
    cast = cv2.GaussianBlur(cast, (0, 0), 0.5 + shadow_px / 4)
    clear = cv2.convertScaleAbs((1 - cover) * (1 - scene.shadow * cast), alpha=255)
    paint = cv2.convertScaleAbs(paint)
    glint = None
    if scene.glints:
        bright = np.maximum(as_grey(paint) - np.percentile(as_grey(paint)[cover > 0.5], 90), 0)
        glint = cv2.convertScaleAbs(cv2.GaussianBlur(bright, (0, 0), 2), alpha=14 * scene.glints)

    mask = (cover > 0.5).astype(np.uint8)
    moments = cv2.moments(cover)
    centroid = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    outline = np.concatenate(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])[:, 0]
    defect_mm = None
    if surface.defect_px is not None:
        defect_mm = tuple(((surface.defect_px + pad - centroid) * scene.mm_per_px).tolist())
    layer = as_grey if scene.grey else as_colour
    return Sprite(
        layer(paint),
        layer(clear),
        None if glint is None else layer(glint),
        mask,
        centroid,
        ((outline - centroid) * scene.mm_per_px).astype(np.float32),
        surface.length_mm,
        surface.width_mm,
        defect_mm,
    )


def _cut_out(view: View, angle_deg: float, mm_per_px: float) -> _Surface:
    zoom = (view.mm_per_px or mm_per_px) / mm_per_px
    height, width = view.mask.shape
    side = math.ceil(math.hypot(width, height) * zoom) + 2
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), -angle_deg, zoom)
    turn[:, 2] += ((side - width) / 2, (side - height) / 2)
    cover = cv2.warpAffine((view.mask > 0).astype(np.float32), turn, (side, side))
    colour = cv2.warpAffine(as_colour(view.image), turn, (side, side), flags=cv2.INTER_CUBIC)
    x, y, w, h = cv2.boundingRect((cover > 0).astype(np.uint8))
    sides = [(side_px + 1) * zoom * mm_per_px for side_px in cv2.minAreaRect(cv2.findNonZero(view.mask))[1]]
    cover = cover[y : y + h, x : x + w]
    return _Surface(colour[y : y + h, x : x + w] * cover[..., None], cover, max(sides), min(sides))


def _draw(
    kind: str, angle_deg: float, defect: DefectKind | None, mm_per_px: float, rng: np.random.Generator
) -> _Surface:
    plan = design(kind)
    size_mm = plan.size_mm * float(1 + np.clip(rng.normal(0, 0.004), -0.01, 0.01))
    length_mm, width_mm = plan.length * size_mm, plan.width * size_mm
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    fine = 2 if mm_per_px > 0.15 else 1  # threads would alias at the camera's own pitch
    pitch = mm_per_px / fine
    spans_mm = length_mm * abs(cos) + width_mm * abs(sin), length_mm * abs(sin) + width_mm * abs(cos)
    size = [math.ceil((min(span, 1.1 * length_mm) + (5 if defect else 1)) / mm_per_px) for span in spans_mm]
    u, v = ((np.arange(n * fine, dtype=np.float32) - n * fine / 2 + rng.random()) * pitch for n in size)
    u, v = u[None, :], v[:, None]
    inside, height = plan.relief(u * cos + v * sin, v * cos - u * sin, size_mm, bool(rng.integers(2)))

    tarnish = mottle(rng, inside.shape, 5 / pitch)
    albedo = rng.uniform(0.85, 1.05) * (1 + 0.04 * tarnish + 0.035 * mottle(rng, inside.shape, 0.3 / pitch))
    tilt = rng.normal(0, 0.03, 2).tolist()
    dish = (u**2 + v**2) / length_mm * 0.13  # nothing is quite flat, which gives metal its sheen
    height = height + 0.02 * tarnish + tilt[0] * u + tilt[1] * v - dish
    defect_px = None
    if defect:
        spot, inside, height, albedo = _damage(defect, inside, height, albedo, pitch, rng)
        defect_px = spot / fine

    slope_x, slope_y = (cv2.Sobel(height, cv2.CV_32F, *d, scale=1 / (8 * pitch)) for d in ((1, 0), (0, 1)))
    to_map = 63 / np.sqrt(1 + slope_x**2 + slope_y**2)
    light = cv2.remap(_reflections(), 64 - slope_x * to_map, 64 - slope_y * to_map, cv2.INTER_LINEAR)
    cover = np.clip(inside / pitch + 0.5, 0, 1)
    light, cover = (
        cv2.resize(layer, size, interpolation=cv2.INTER_AREA) for layer in (light * albedo * cover, cover)
    )
    tint = (FINISHES[plan.finish] * rng.normal(1, 0.008, 3)).astype(np.float32)
    colour = np.minimum(light[..., None] * tint, 255 * cover[..., None])
    return _Surface(colour, cover, length_mm, width_mm, defect_px)


def _damage(
    defect: DefectKind, inside: Field, height: Field, albedo: Field, pitch: float, rng: np.random.Generator
) -> tuple[np.ndarray, Field, Field, Field]:
    if defect == "scratch":
        places = cv2.findNonZero((inside > 0.6 * inside.max()).astype(np.uint8))
    else:
        outlines = cv2.findContours((inside > 0).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        places = max(outlines[0], key=len)
    places = places.reshape(-1, 2)
    spot = places[rng.integers(len(places))]
    offsets = ((np.indices(inside.shape) - spot[::-1, None, None]) * pitch).astype(np.float32)
    u, v = offsets[1], offsets[0]
    near = (inside > 0) & (np.hypot(u, v) < 3)
    outward = math.atan2(-v[near].mean(), -u[near].mean())
    bearing = rng.uniform(0, math.pi) if defect == "scratch" else outward + rng.uniform(-0.4, 0.4)
    x, y = u * math.cos(bearing) + v * math.sin(bearing), v * math.cos(bearing) - u * math.sin(bearing)
    rough = mottle(rng, inside.shape, 0.6 / pitch)

    if defect == "scratch":
        ends = np.clip(rng.uniform(3, 6) - np.abs(x), 0, 1)
        groove = ends * np.exp(-(((y - rng.uniform(-0.03, 0.03) * x**2) / rng.uniform(0.2, 0.32)) ** 2))
        shine = 0.9 if rng.random() < 0.5 else -0.7
        return spot, inside, height - 0.06 * groove, albedo * (1 + shine * groove * (1 + 0.15 * rough))
    if defect == "chip":
        bite = np.hypot(x, 0.75 * y) - rng.uniform(1.3, 2.2) + 0.12 * rough
        return spot, np.minimum(inside, bite), height - np.clip(0.7 - bite, 0, 1) * (1 + 0.3 * rough), albedo
    reach = rng.uniform(1.4, 2.3)
    burr = np.minimum(1.1 * (1 - x / reach) + 0.15 - np.abs(y), np.minimum(x + 0.8, reach - x)) + 0.06 * rough
    return spot, np.maximum(inside, burr), np.where(inside > 0, height, 0.08 * rough), albedo


@cache
def _reflections() -> Field:
    """What satin metal reflects, by the direction that it faces: a dome, a key light and a fill light."""
    y, x = (np.indices((129, 129), np.float32) - 64) / 63

    def lamp(at_x: float, at_y: float, spread: float) -> Field:
        return np.exp(-((x - at_x) ** 2 + (y - at_y) ** 2) / spread**2)

    return 84 + 80 * lamp(0, 0, 0.55) + 150 * lamp(-0.22, -0.3, 0.26) + 80 * lamp(0.42, 0.4, 0.2)
