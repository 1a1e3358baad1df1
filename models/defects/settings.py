"""The `inspection` section of the config."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from models.base.errors import BeltsortError
from models.base.settings import Settings

CheckName = Literal["template", "morphology", "scratch"]
Shade = Literal["any", "dark", "bright"]
Element = Literal["hemisphere", "cone", "cylinder", "paraboloid"]

USUAL_RATE = 0.01


def _least_first(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] >= limits[1]:
        raise ValueError("the least value comes first, then a greater one")
    return limits


Millimetres = Annotated[float, Field(ge=0, le=10_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Tolerance = Annotated[tuple[Millimetres, Millimetres], AfterValidator(_least_first)]
Stretch = Annotated[tuple[Share, Share], AfterValidator(_least_first)]


class LabelInspection(Settings):
    checks: tuple[CheckName, ...] = ()
    """Any of `template`, `morphology` and `scratch`. `screw: [template]` is short for this key alone."""
    false_reject_rate: float | None = Field(None, ge=0.0001, le=0.2)
    """The share of good parts that the checks may reject; by default 1%, or up to 4% of whole photos."""
    limit: float = Field(1.0, ge=0.1, le=10)
    """Moves the limit that `train` set, with no new training: 0.8 catches more, 1.2 rejects fewer."""
    accept_weak: bool = False
    """Run the line on this inspection even if `train` found that most defects will pass it."""
    length_mm: Tolerance | None = None
    """The least and greatest length, such as `[19.5, 20.5]`. A part outside them is rejected as `size`."""
    width_mm: Tolerance | None = None
    """The least and greatest width."""
    hole_mm: Tolerance | None = None
    """The least and greatest diameter of the largest hole."""
    area_x: Stretch = (0.0, 1.0)
    """The inspected area, from the left of the aligned picture, as shares of its width."""
    area_y: Stretch = (0.0, 1.0)
    """The inspected area, from the top of the aligned picture, as shares of its height."""
    detail: float = Field(1.0, ge=0.5, le=3)
    """2 lets `template` see defects of half the size on a large part, at four times the cost."""
    scratch_shade: Shade = "any"
    """`dark` or `bright` makes `scratch` ignore the other: cracks are dark, and harmless lint is bright."""
    element: Element = "hemisphere"
    """The shape with which `morphology` opens and closes."""
    element_px: int = Field(5, ge=3, le=31)
    """Its width. `morphology` finds breaks and burrs that are narrower than this."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = [given]
        return {"checks": given} if isinstance(given, list | tuple) else given

    @property
    def gauges(self) -> dict[str, tuple[float, float]]:
        limits = {"length": self.length_mm, "width": self.width_mm, "hole": self.hole_mm}
        return {name: tolerance for name, tolerance in limits.items() if tolerance}

    @property
    def learnt_keys(self) -> dict[str, Any]:
        """The keys that take effect through `train`."""
        keys = self.model_dump(
            mode="json", exclude={"length_mm", "width_mm", "hole_mm", "limit", "accept_weak"}
        )
        return keys | {
            "false_reject_rate": self.false_reject_rate or USUAL_RATE,
            "checks": sorted(set(self.checks)),
        }


InspectionSettings = dict[str, LabelInspection]


def require_scale(settings: InspectionSettings, mm_per_px: float | None) -> None:
    for label, inspection in settings.items():
        if inspection.gauges and mm_per_px is None:
            raise BeltsortError(
                f"`inspection.{label}` has limits in millimetres, and there is no scale.",
                "Run `beltsort calibrate scale`, or set belt.mm_per_px.",
            )


def require_trusted(weak: Collection[str], settings: InspectionSettings) -> None:
    for label in weak:
        if not settings[label].accept_weak:
            raise BeltsortError(
                f"`train` found that most defects will pass the inspection of {label}.",
                "Teach more good parts, improve the light, or lower its `limit`. To run on it as it is, "
                f"set `inspection.{label}.accept_weak: true`.",
            )
