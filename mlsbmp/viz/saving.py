"""Writing a figure to a file."""

import io
from pathlib import Path

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from mlsbmp import files
from mlsbmp.errors import unknown


def picture_format(file: files.FilePath) -> str:
    """Return the format that a file's suffix asks for."""
    formats, suffix = FigureCanvasBase.get_supported_filetypes(), Path(file).suffix[1:].lower()
    if suffix not in formats:
        raise unknown("picture format", suffix, formats)
    return suffix


def save(figure: Figure, file: files.FilePath) -> None:
    figure.savefig(content := io.BytesIO(), format=picture_format(file), dpi=110)
    files.write(file, content.getvalue())
