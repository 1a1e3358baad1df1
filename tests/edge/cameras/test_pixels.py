import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.cameras.pixels import to_picture
from models.base.errors import BeltsortError


def pack(values, bits, packing):
    """Bit by bit, as the pixel format naming convention and GigE Vision spell it out."""
    if packing == "p" or bits == 8:
        return np.packbits([value >> bit & 1 for value in values for bit in range(bits)], bitorder="little")
    if not packing:
        return np.array(values, "<u2").view(np.uint8)
    low = bits - 8
    pairs = zip(values[::2], values[1::2], strict=True)
    return np.uint8([(a >> low, a % 2**low | b % 2**low << 4, b >> low) for a, b in pairs]).ravel()


@pytest.mark.parametrize("depth", ["8", "10", "12", "14", "16", "10p", "12p", "14p", "10Packed", "12Packed"])
@given(width=st.integers(1, 9), height=st.integers(1, 4), padding=st.sampled_from([0, 1, 4]))
def test_every_depth_and_packing_gives_its_top_bits_without_the_padding(depth, width, height, padding):
    bits, packing = int(depth[:2]), depth[2:]
    width *= 2 if packing == "Packed" else 1
    values = np.random.default_rng(width).integers(0, 2**bits, (height, width))
    rows = values if padding else [values.ravel()]
    raw = np.concatenate([[*pack(row.tolist(), bits, packing), *[0xAA] * padding] for row in rows]).astype(
        np.uint8
    )
    picture = to_picture(raw, f"Mono{depth}", width, height, padding)
    raw[:] = 0  # the camera fills its buffer again
    assert np.array_equal(picture, values >> bits - 8)


@pytest.mark.parametrize(
    ("order", "red_at"), [("RG", (0, 0)), ("GR", (0, 1)), ("GB", (1, 0)), ("BG", (1, 1))]
)
@pytest.mark.parametrize("depth", ["8", "12p"])
def test_a_red_scene_is_red_in_each_bayer_order(order, red_at, depth):
    bits = int(depth[:2])
    mosaic = np.zeros((8, 8), int)
    mosaic[red_at[0] :: 2, red_at[1] :: 2] = 2**bits - 1
    picture = to_picture(pack(mosaic.ravel().tolist(), bits, depth[2:]), f"Bayer{order}{depth}", 8, 8)
    assert (picture == (0, 0, 255)).all()


@pytest.mark.parametrize(
    ("name", "red"),
    [
        ("RGB8", [255, 0, 0]),
        ("RGB8Packed", [255, 0, 0]),
        ("BGR8", [0, 0, 255]),
        ("RGBa8", [255, 0, 0, 9]),
        ("BGRa8", [0, 0, 255, 9]),
        ("RGB12", [255, 15, 0, 0, 0, 0]),
    ],
)
def test_colour_formats_become_bgr(name, red):
    assert (to_picture(np.uint8(red * 6), name, 3, 2) == (0, 0, 255)).all()


def test_another_format_names_the_key_to_set():
    with pytest.raises(BeltsortError, match=r"(?s)Coord3D_C16.*pixel_format"):
        to_picture(np.zeros(8, np.uint8), "Coord3D_C16", 2, 2)
