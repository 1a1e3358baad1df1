"""Paints a frame: belt, parts and rails, then the light, the lens and the sensor."""

import math
from collections.abc import Iterable

import cv2
import numpy as np

from edge.sim.belts import draw_belt
from edge.sim.feed import Lying
from edge.sim.scene import Scene
from models.base.pictures import Picture, as_colour, as_grey

MAINS_FLICKER_HZ = 100.04
BANDS_IN_A_FRAME = 2.6
_TURNS = {"down": cv2.ROTATE_90_CLOCKWISE, "left": cv2.ROTATE_180, "up": cv2.ROTATE_90_COUNTERCLOCKWISE}


class Painter:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._rng = np.random.default_rng([scene.seed, 0, 4])
        # The belt is painted running to the right, on a canvas that still fills the frame once turned.
        along, across = scene.view_px
        spare = abs(math.sin(math.radians(scene.skew_deg))) / 2
        far = abs(scene.tilt) / (1 - abs(scene.tilt)) / 2
        self._canvas_px = (
            along + 2 * math.ceil(spare * across + far * along),
            across + 2 * math.ceil(spare * along + far * across),
        )
        self._belt, self._loop_px = draw_belt(scene, *self._canvas_px)

        layer = as_grey if scene.grey else as_colour
        x, y = (np.linspace(-1, 1, side, dtype=np.float32) for side in scene.size)
        falloff = 1 - scene.vignetting * (x[None, :] ** 2 + y[:, None] ** 2) / 2
        self._flat_field = layer(cv2.convertScaleAbs(falloff, alpha=255))
        noise = self._rng.standard_normal(self._flat_field.size + 100_000, np.float32)
        self._noise = cv2.convertScaleAbs(noise, alpha=scene.noise, beta=128).ravel()

    def paint(
        self, parts: Iterable[Lying], t: float, travel_mm: float, blur_mm: float, mishaps: set[str]
    ) -> Picture:
        scene = self._scene
        column, share = divmod(-travel_mm / scene.mm_per_px % self._loop_px, 1)
        belt = self._belt[:, int(column) % self._loop_px :][:, : self._canvas_px[0] + 1]
        canvas = cv2.addWeighted(belt[:, :-1], 1 - share, belt[:, 1:], share, 0)
        for part in parts:
            if not part.hidden_s[0] <= t < part.hidden_s[1]:
                self._paint_part(canvas, part, travel_mm)
        if (blur_px := blur_mm / scene.mm_per_px) > 1.5:
            reach = math.ceil(blur_px / 2 - 0.5)
            smear = np.clip(blur_px / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)
            canvas = cv2.filter2D(canvas, -1, smear[None, :] / smear.sum())
        if scene.rails_mm:
            self._paint_rails(canvas)
        return self._expose(self._turn(canvas), t, mishaps)

    def _paint_part(self, canvas: Picture, part: Lying, travel_mm: float) -> None:
        scene, sprite = self._scene, part.sprite
        along_mm, across_mm = part.place_mm.tolist()
        along_mm += travel_mm
        upstream = -2 * along_mm / scene.view_mm[0]  # 1 on entering the view, 0 on the datum line
        turn_deg = 0.0
        if part.roll and upstream > 0:
            unsettled = min(upstream, 1) ** 2
            along_mm += part.roll[0] * unsettled
            across_mm += part.roll[1] * unsettled
            turn_deg = part.roll[2] * unsettled
        (length, width), (rows, columns), centroid = (
            self._canvas_px,
            sprite.mask.shape,
            sprite.centroid.tolist(),
        )
        x = along_mm / scene.mm_per_px + (length - 1) / 2 - centroid[0]
        y = across_mm / scene.mm_per_px + (width - 1) / 2 - centroid[1]
        spare = max(rows, columns) // 2 if turn_deg else 1
        left, right = max(int(x) - spare, 0), min(int(x) + columns + spare, length)
        top, bottom = max(int(y) - spare, 0), min(int(y) + rows + spare, width)
        if right <= left or bottom <= top:
            return
        move = cv2.getRotationMatrix2D(centroid, turn_deg, 1)
        move[:, 2] += (x - left, y - top)
        under, size = canvas[top:bottom, left:right], (right - left, bottom - top)
        clear = cv2.warpAffine(sprite.clear, move, size, borderValue=(255, 255, 255))
        seen = cv2.add(cv2.multiply(under, clear, scale=1 / 255), cv2.warpAffine(sprite.paint, move, size))
        if sprite.glint is not None:
            flash = max(math.sin(7 * upstream + part.place_mm[1]), 0) ** 4
            seen = cv2.addWeighted(seen, 1, cv2.warpAffine(sprite.glint, move, size), flash, 0)
        under[:] = seen

    def _paint_rails(self, canvas: Picture) -> None:
        scene = self._scene
        rows = round(scene.rails_mm / scene.mm_per_px) + (self._canvas_px[1] - scene.view_px[1]) // 2
        profile = (150 + 35 * np.cos(np.arange(rows)[::-1] * scene.mm_per_px * 0.9)).astype(np.uint8)
        profile = profile.reshape(-1, *[1] * (canvas.ndim - 1))
        canvas[:rows], canvas[len(canvas) - rows :] = profile, profile[::-1]
        rng = np.random.default_rng([scene.seed, 0, 6])
        for number in range(40 * scene.machinery):
            rail = canvas[:rows] if number % 2 else canvas[len(canvas) - rows :]
            (x, y), size = rng.integers((rail.shape[1], rows)).tolist(), int(rng.integers(3, rows))
            cv2.rectangle(
                rail, (x, y - size // 2, 2 * size, size), rng.integers(20, 240, 3).tolist(), cv2.FILLED
            )

    def _turn(self, canvas: Picture) -> Picture:
        scene = self._scene
        if not (scene.skew_deg or scene.tilt):
            return cv2.rotate(canvas, _TURNS[scene.direction]) if scene.direction in _TURNS else canvas
        middle = (np.array(self._canvas_px) - 1) / 2
        turn = cv2.getRotationMatrix2D(middle.tolist(), -scene.heading_deg, 1)
        turn[:, 2] += scene.to_frame(0, 0) - middle
        if not scene.tilt:
            return cv2.warpAffine(canvas, turn, scene.size, borderMode=cv2.BORDER_REPLICATE)
        centred, lean = np.eye(3), np.eye(3)
        centred[:2, 2], lean[2, 0] = middle, -2 * scene.tilt / scene.view_px[0]
        view = np.vstack([turn, (0, 0, 1)]) @ centred @ lean @ np.linalg.inv(centred)
        return cv2.warpPerspective(canvas, view, scene.size, borderMode=cv2.BORDER_REPLICATE)

    def _expose(self, image: Picture, t: float, mishaps: set[str]) -> Picture:
        scene = self._scene
        cycle = t / scene.light_period_s
        swell = math.sin(2 * math.pi * cycle)
        gain = scene.brightness * (1 + scene.drift * swell) * (1 - scene.step * (0.25 <= cycle % 1 < 0.75))
        gain *= 1 + scene.flicker * math.sin(2 * math.pi * MAINS_FLICKER_HZ * t)
        if "dead_lamp" in mishaps:
            gain *= 0.04
        if "covered" in mishaps:  # by a rag, which lets some light through
            image[:] = 35
        if "defocused" in mishaps:
            image = cv2.GaussianBlur(image, (0, 0), 5)
        if scene.colour_shift and not scene.grey:
            shift = scene.colour_shift * swell
            image = cv2.transform(image, np.diag([1 - shift, 1, 1 + shift]))
        if scene.bands:
            cycles = np.linspace(0, BANDS_IN_A_FRAME, len(image), dtype=np.float32) + MAINS_FLICKER_HZ * t
            rows = 1 + scene.bands * np.sin(2 * np.pi * cycles)
            image = cv2.convertScaleAbs(image * rows.reshape(-1, *[1] * (image.ndim - 1)).astype(np.float32))
        cv2.multiply(image, self._flat_field, image, gain / 255)
        start = self._rng.integers(len(self._noise) - image.size)
        noise = self._noise[start : start + image.size].reshape(image.shape)
        return cv2.addWeighted(image, 1, noise, 1, -128, image)
