"""Text by its width on a terminal, where some characters take two cells."""

from rich.cells import cell_len, set_cell_size


def clipped(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"
