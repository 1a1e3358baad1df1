"""Boards, surfaces and parts with known defects."""

import cv2
import numpy as np

from edge.sim.scene import Scene
from edge.sim.sprites import make_sprite
from models.parts import Sample, View

COPPER, RESIN = (90, 160, 190), (40, 110, 30)
TRACK_ROWS = (40, 90, 150, 200, 270)


def board(defects=()):
    """Each defect is a kind and a place on a track."""
    picture = np.full((320, 320, 3), RESIN, np.uint8)
    for number, y in enumerate(TRACK_ROWS):
        cv2.rectangle(picture, (30 + 12 * number, y - 8), (290 - 7 * number, y + 8), COPPER, cv2.FILLED)
        cv2.circle(picture, (30 + 12 * number, y), 15, COPPER, cv2.FILLED)
    for kind, x, y in defects:
        if kind == "open":
            cv2.rectangle(picture, (x - 3, y - 9), (x + 3, y + 9), RESIN, cv2.FILLED)
        else:
            cv2.circle(picture, (x, y + 9), 7, COPPER if kind == "spur" else RESIN, cv2.FILLED)
    return cv2.GaussianBlur(picture, (0, 0), 0.8)


def photographed(picture, seed=0, angle_deg=0, shift=(0, 0), gain=1.0):
    """Also gives the motion, from the picture to the photo."""
    height, width = picture.shape[:2]
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), angle_deg, 1)
    motion[:, 2] += shift
    moved = cv2.warpAffine(picture, motion, (width, height), borderMode=cv2.BORDER_REPLICATE)
    light = gain * np.linspace(0.95, 1.05, height).reshape(-1, *[1] * (picture.ndim - 1))
    noise = np.random.default_rng(seed).normal(0, 2.5, picture.shape)
    return np.clip(moved * light + noise, 0, 255).astype(np.uint8), motion


def steel(seed, grain=12, scratch=None, size=(240, 200)):
    """A scratch is its angle, length and depth in grey levels, through the middle."""
    texture = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 1, size[::-1]), (0, 0), 0.8)
    picture = 128 + grain * texture / texture.std()
    if scratch:
        angle_deg, length_px, depth = scratch
        arm = length_px / 2 * np.array([np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))])
        ends = np.rint([np.divide(size, 2) - arm, np.divide(size, 2) + arm]).astype(int).tolist()
        picture += cv2.line(np.zeros(size[::-1], np.uint8), *ends, 255, 1, cv2.LINE_AA) / 255 * depth
    return np.clip(picture, 0, 255).astype(np.uint8)


def part(kind, look, defect=None, mm_per_px=0.25, angle_deg=None):
    """A simulated part on a dark belt, and where its defect is in the view."""
    random = np.random.default_rng(look)
    angle_deg = random.uniform(0, 360) if angle_deg is None else angle_deg
    sprite = make_sprite(Scene(mm_per_px=mm_per_px), kind, look, angle_deg, defect)
    image = np.clip(sprite.paint + 0.2 * sprite.clear + random.normal(0, 2, sprite.paint.shape), 0, 255)
    place = sprite.centroid + np.divide(sprite.defect_mm, mm_per_px) if defect else None
    return View(image.astype(np.uint8), sprite.mask * 255, mm_per_px), place


def good_samples(kind, count):
    return [Sample(kind, f"part{look}", [part(kind, look)[0]]) for look in range(count)]


def near(defect, place, margin_px):
    sides = ((defect.x, defect.w, place[0]), (defect.y, defect.h, place[1]))
    return all(start - margin_px <= at <= start + side + margin_px for start, side, at in sides)
