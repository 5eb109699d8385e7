"""Text for people at a terminal."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def print_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Align columns. Control characters from the data are shown escaped, so they cannot drive the terminal."""
    cells = [[_plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def _plain(cell: object) -> str:
    text = "-" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)
    return text if text.isprintable() else ascii(text)
