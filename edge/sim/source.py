"""The simulator as the config describes it."""

from collections.abc import Mapping, Sequence

from edge.sim.camera import SimCamera
from edge.sim.conditions import under
from edge.sim.scene import Scene
from edge.sim.settings import SimSettings
from edge.sim.shapes import design
from models.parts import View


def open_sim(settings: SimSettings, cutouts: Mapping[str, Sequence[View]] | None = None) -> SimCamera:
    """`cutouts` are the parts in `settings.photos`, by label."""
    if not cutouts:
        for kind in settings.kinds:
            design(kind)  # refuse a misspelt kind now, not when it first comes up
    scene = Scene(
        kinds=sorted(cutouts) if cutouts else settings.kinds,
        cutouts=cutouts or {},
        count=settings.parts,
        **settings.model_dump(exclude={"kinds", "photos", "parts", "condition"}),
    )
    return SimCamera(under(scene, settings.condition))
