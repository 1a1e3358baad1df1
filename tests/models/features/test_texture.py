import cv2
import numpy as np
import pytest
from skimage import feature

from models.features.texture import gradient_cells, hog, lbp, lbp_codes, lbp_table


def texture(height, width, seed=0):
    noise = np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)
    return cv2.GaussianBlur(noise, (0, 0), 0.8)


@pytest.mark.parametrize(
    ("shape", "cell_px", "bins", "block_cells"),
    [
        ((64, 64), 8, 9, 2),
        ((28, 28), 4, 9, 2),
        ((256, 256), 64, 10, 2),
        ((50, 77), 6, 8, 3),
        ((9, 9), 3, 4, 1),
    ],
)
def test_hog_without_interpolation_is_scikit_images(shape, cell_px, bins, block_cells):
    grey = texture(*shape)
    expected = feature.hog(grey, bins, (cell_px,) * 2, (block_cells,) * 2)
    assert hog(grey, cell_px, bins, block_cells, interpolate=False) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("cell_px", [3, 4, 8])
def test_interpolated_cells_turn_with_the_picture(cell_px):
    grey = texture(48, 48)
    cells, turned = (gradient_cells(each, cell_px, 8) for each in (grey, np.rot90(grey)))
    assert np.roll(np.rot90(cells), 4, axis=2) == pytest.approx(turned, abs=1e-2)


def test_a_ramp_votes_for_its_own_direction():
    ramp = np.tile(np.arange(0, 192, 3, dtype=np.uint8), (64, 1))
    assert gradient_cells(ramp, 8, 8, signed=True)[3, 3] == pytest.approx([6, 0, 0, 0, 0, 0, 0, 0])
    assert gradient_cells(ramp.T[::-1], 8, 8, signed=True)[3, 3] == pytest.approx([0, 0, 0, 0, 0, 0, 6, 0])


@pytest.mark.parametrize(
    ("mapping", "method", "bins"),
    [("plain", "default", 256), ("uniform", "nri_uniform", 59), ("invariant", "uniform", 10)],
)
def test_lbp_is_scikit_images_inside_the_border(mapping, method, bins):
    grey = np.random.default_rng(1).integers(0, 256, (120, 90), np.uint8)
    ours = lbp_table(mapping)[lbp_codes(grey)][1:-1, 1:-1].ravel()
    theirs = feature.local_binary_pattern(grey, 8, 1, method)[1:-1, 1:-1].ravel()
    if mapping == "uniform":  # the same bins in another order
        assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs)) == bins
    else:
        assert np.array_equal(ours, theirs)
    assert lbp(grey, 30, mapping).reshape(12, bins).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_the_papers_layout_has_360_and_160_values():
    grey = texture(256, 256)
    assert (len(hog(grey, 64, 10, interpolate=False)), len(lbp(grey, 64, "invariant"))) == (360, 160)
