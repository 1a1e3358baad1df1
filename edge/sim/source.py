"""The simulator as the config describes it."""

from collections.abc import Mapping, Sequence

from edge.sim.camera import SimCamera
from edge.sim.conditions import under
from edge.sim.scene import Scene
from edge.sim.settings import SimSettings
from edge.sim.shapes import design
from models.base.errors import BeltsortError
from models.parts import View

LEAST_PART_PX, MOST_PART_PX = 4, 3000


def open_sim(settings: SimSettings, cutouts: Mapping[str, Sequence[View]] | None = None) -> SimCamera:
    """`cutouts` are the parts in `settings.photos`, by label."""
    scene = Scene(
        kinds=sorted(cutouts) if cutouts else settings.kinds,
        cutouts=cutouts or {},
        count=settings.parts,
        **settings.model_dump(exclude={"kinds", "photos", "parts", "condition"}),
    )
    scene = under(scene, settings.condition)
    for kind in set(scene.kinds) - set(scene.cutouts):
        _check_size(kind, scene.mm_per_px)
    return SimCamera(scene)


def _check_size(kind: str, mm_per_px: float) -> None:
    plan = design(kind)
    length_px, width_px = (plan.size_mm * side / mm_per_px for side in (plan.length, plan.width))
    if width_px < LEAST_PART_PX or length_px > MOST_PART_PX:
        raise BeltsortError(
            f"A `{kind}` would be {length_px:.0f} by {width_px:.0f} pixels, and the simulator draws parts "
            f"from {LEAST_PART_PX} wide to {MOST_PART_PX} long.",
            "Change its size, or sim.mm_per_px.",
        )
