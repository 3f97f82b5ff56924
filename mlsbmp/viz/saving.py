"""What all pictures share: their colours, and writing them to a file."""

import io
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from PIL import Image

from mlsbmp._support import files
from mlsbmp.errors import unknown

START, GOAL, PATH = "#3b7dd8", "#2ca05a", "#d62728"
_DOTS_PER_INCH = 110


def picture_format(file: files.FilePath) -> str:
    """Return the format that a file's suffix asks for."""
    formats = sorted({*FigureCanvasBase.get_supported_filetypes(), "gif"})
    if (suffix := Path(file).suffix[1:].lower()) not in formats:
        raise unknown("picture format", suffix, formats)
    return suffix


def save(figure: Figure, file: files.FilePath) -> None:
    """Write a figure in the format that the file's suffix asks for."""
    kind, content = picture_format(file), io.BytesIO()
    if kind == "gif":  # matplotlib writes these itself only from version 3.11.
        figure.savefig(still := io.BytesIO(), format="png", dpi=_DOTS_PER_INCH)
        Image.open(still).save(content, "GIF")
    else:
        figure.savefig(content, format=kind, dpi=_DOTS_PER_INCH)
    files.write(file, content.getvalue())
