"""Finds the parts in a photo, learning the belt from that photo alone."""

from edge.vision.blobs import find_blobs
from edge.vision.geometry import Geometry
from edge.vision.grid import Grid
from edge.vision.segmenter import Segmenter
from edge.vision.settings import SegmentationSettings
from edge.vision.sighting import Sighting
from models.base.pictures import Picture


def find_parts(
    picture: Picture, geometry: Geometry | None = None, settings: SegmentationSettings | None = None
) -> list[Sighting]:
    """Whole parts first, and the largest first."""
    geometry = geometry or Geometry()
    picture = geometry.prepare(picture)
    grid = Grid.over(picture, geometry.roi, settings or SegmentationSettings())
    segmenter = Segmenter([picture], grid, geometry)
    blobs = find_blobs(segmenter.find_mask(grid.shrink(picture)), grid)
    sightings = [sighting for blob in blobs for sighting in segmenter.outliner.outline(picture, blob)]
    return sorted(sightings, key=lambda sighting: (sighting.flaw == "partial", -sighting.area_px))
