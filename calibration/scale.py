"""The scale: from parts of a known length, or from a ChArUco board, which also shows lens and tilt."""

import io
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.optimize import least_squares
from skimage.transform import EuclideanTransform

from edge.calibration import Distortion, LensCorrection
from models.base.errors import BeltsortError
from models.base.pictures import Picture, as_grey
from models.geometry import measure
from models.parts import View

ALIKE = 0.04
SQUARES = (12, 16)
SQUARE_DOTS = 180
A4_MM, MARGIN_MM = (210, 297), 12
LEAST_CORNERS = 12
MOST_VIEWS = 20
LEAST_COVER = 0.2
"""A board that covers less of the belt says too little about the rest."""
WORTH_CORRECTING = 0.004
"""The least shift, as a share of half the diagonal, that is worth the time that straightening takes."""
WORST_FIT_PX = 1.0


def length_px(parts: Sequence[Sequence[View]]) -> float:
    """The common length of these parts, each given by its views."""
    if not parts:
        raise BeltsortError(
            "No whole part was seen.", "Let the part ride through the picture, or lay it in the middle."
        )
    lengths = [statistics.fmean(measure(view.mask)[0] for view in views) for views in parts]
    middle = statistics.median_low(lengths)
    alike = [length for length in lengths if abs(length - middle) <= max(ALIKE * middle, 2)]
    if len(alike) < 0.75 * len(lengths):
        raise BeltsortError(
            f"The {len(lengths)} parts seen are from {min(lengths):.0f} to {max(lengths):.0f} pixels long.",
            "Put only the known part, or several like it, on the belt.",
        )
    return statistics.fmean(alike)


@dataclass(frozen=True, eq=False)
class BoardView:
    picture: Picture
    corners_px: np.ndarray
    corners_squares: np.ndarray


@dataclass(frozen=True)
class BoardFit:
    mm_per_px: float
    distortion: Distortion | None
    error_px: float
    """Root mean square, over all corners."""
    plain_error_px: float
    """The same, with no correction."""
    cover: float


def board() -> cv2.aruco.CharucoBoard:
    return cv2.aruco.CharucoBoard(
        SQUARES, 1.0, 0.75, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_100)
    )


def board_pdf(square_mm: float) -> bytes:
    """True to size, on A4 if it fits; US Letter then holds it too."""
    dots_per_mm = SQUARE_DOTS / square_mm
    pattern = Image.fromarray(board().generateImage([count * SQUARE_DOTS for count in SQUARES]))
    sides_mm = (max(a4, count * square_mm + 2 * MARGIN_MM) for a4, count in zip(A4_MM, SQUARES, strict=True))
    page = Image.new("L", [round(side * dots_per_mm) for side in sides_mm], 255)
    left, top = (page.width - pattern.width) // 2, (page.height - pattern.height) // 2
    page.paste(pattern, (left, top))
    caption = f"Print at 100%. Ten squares must measure {10 * square_mm:g} mm. Then: --board {square_mm:g}"
    font = ImageFont.load_default(3 * dots_per_mm)
    ImageDraw.Draw(page).text((page.width / 2, top - 4 * dots_per_mm), caption, 0, font, "ms")
    content = io.BytesIO()
    page.convert("1", dither=Image.Dither.NONE).save(
        content, "PDF", resolution=25.4 * dots_per_mm, title="beltsort board"
    )
    return content.getvalue()


def find_boards(pictures: Iterable[Picture]) -> list[BoardView]:
    """A view for each place in which the board was seen."""
    detector, views = cv2.aruco.CharucoDetector(board()), []
    last_place = np.full(2, np.inf)
    for picture in pictures:
        corners, ids, _, _ = detector.detectBoard(as_grey(picture))
        if ids is None or len(ids) < LEAST_CORNERS or board().checkCharucoCornersCollinear(ids):
            continue
        corners = corners.reshape(-1, 2).astype(float)
        if np.linalg.norm(corners.mean(axis=0) - last_place) > max(picture.shape) / MOST_VIEWS:
            last_place = corners.mean(axis=0)
            views.append(
                BoardView(picture, corners, np.array(board().getChessboardCorners())[ids.ravel(), :2])
            )
        if len(views) == MOST_VIEWS:
            break
    if not views:
        raise BeltsortError(
            "No ChArUco board was found. Its squares must be sharp, 25 pixels or wider, and not mirrored.",
            "Lay it flat on the belt. To print one: beltsort calibrate board board.pdf",
        )
    return views


def fit_board(views: list[BoardView], square_mm: float, belt_area_px: float | None) -> BoardFit:
    """Every view lies in the plane of the belt, so they share the lens and the tilt."""
    size = views[0].picture.shape[1], views[0].picture.shape[0]
    corners = np.concatenate([view.corners_px for view in views])
    cover = cv2.contourArea(cv2.convexHull(corners.astype(np.float32))) / (belt_area_px or size[0] * size[1])
    plain_px, plain_errors = _place(views, LensCorrection(Distortion(), size))
    best = least_squares(
        lambda x: _place(views, LensCorrection(_distortion(x), size))[1], np.zeros(5), loss="huber"
    )
    lens = LensCorrection(_distortion(best.x), size)
    error_px, plain_error_px = (float(np.sqrt(2 * np.mean(errors**2))) for errors in (best.fun, plain_errors))
    if error_px > WORST_FIT_PX * max(1, max(size) / 1280):
        raise BeltsortError(
            f"The board's corners lie {error_px:.1f} pixels from where any flat board would have them.",
            "Tape it down flat, or glue it to a plate, and stop the belt.",
        )
    shift_px = np.linalg.norm(lens.unbend(corners) - corners, axis=1).max()
    if cover < LEAST_COVER or shift_px < WORTH_CORRECTING * np.hypot(*size) / 2:
        return BoardFit(square_mm / plain_px, None, plain_error_px, plain_error_px, cover)
    # Shrink until the middle of each edge is still in the picture, so that no lane of the belt is lost.
    middle = (np.array(size) - 1) / 2
    edges = lens.unbend(middle + middle * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]))
    distortion = _distortion(best.x, zoom=min(1.0, 1 / np.abs(edges / middle - 1).max()))
    square_px, _ = _place(views, LensCorrection(distortion, size))
    return BoardFit(square_mm / square_px, distortion, error_px, plain_error_px, cover)


def _distortion(values: np.ndarray, zoom: float = 1.0) -> Distortion:
    barrel, tilt_x, tilt_y, stretch, shear = values.tolist()
    return Distortion(barrel=barrel, keystone=(tilt_x, tilt_y), stretch=stretch, shear=shear, zoom=zoom)


def _place(views: list[BoardView], lens: LensCorrection) -> tuple[float, np.ndarray]:
    """Shifts and turns a true board onto each straightened view. Gives a square's side, and the errors."""
    seen = [lens.unbend(view.corners_px) for view in views]
    placed = [
        EuclideanTransform.from_estimate(view.corners_squares, points)(view.corners_squares)
        for view, points in zip(views, seen, strict=True)
    ]
    points, squares = (np.concatenate([xy - xy.mean(axis=0) for xy in each]) for each in (seen, placed))
    square_px = float(np.vdot(squares, points) / np.vdot(squares, squares))
    return square_px, (points - square_px * squares).ravel()
