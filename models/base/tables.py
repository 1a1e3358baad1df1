"""Plain tables for the terminal."""

from collections.abc import Iterable, Sequence


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns of numbers are set to the right."""
    lines: list[Sequence[object]] = [titles, *rows]
    columns = []
    for column in zip(*lines, strict=True):
        width = max(len(str(cell)) for cell in column)
        side = ">" if all(isinstance(cell, int | float) for cell in column[1:]) else "<"
        columns.append([f"{cell!s:{side}{width}}" for cell in column])
    return "\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
