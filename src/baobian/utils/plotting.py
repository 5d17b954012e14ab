"""Matplotlib figures with a Chinese font, saved atomically."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

from baobian.utils.errors import BaobianError
from baobian.utils.files import open_atomic_writer
from baobian.utils.outputs import OutputKind, read_file_prefix

PLOT_FORMATS = ("png", "svg", "pdf")

# The format's signature and Matplotlib's, so that a photograph or a document does not match.
_PLOT_SIGNATURE = re.compile(
    rb"\x89PNG.*Software\0Matplotlib|<\?xml.*<svg.*<dc:title>Matplotlib|%PDF-1\.\d\n%\xac\xdc \xab\xba",
    re.DOTALL,
)
PLOT_OUTPUT = OutputKind("a plot", lambda path: bool(_PLOT_SIGNATURE.match(read_file_prefix(path))))

# Servers rarely have a Chinese font, so the package bundles one.
font_manager.fontManager.addfont(str(files(__package__) / "DroidSansFallbackFull.ttf"))
_RC_PARAMS: Any = {
    "font.family": ["DejaVu Sans", "Droid Sans Fallback"],
    "text.parse_math": False,  # A label such as "$5 to $10" is not mathtext.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "savefig.dpi": 150,
}


def get_plot_format(path: Path) -> str:
    """Return the image format that the extension of `path` names.

    Raises:
        BaobianError: If the extension is not in `PLOT_FORMATS`.
    """
    if (extension := path.suffix.lower().lstrip(".")) not in PLOT_FORMATS:
        raise BaobianError(f"Cannot save a plot as {path.name}. Use the extension .png, .svg or .pdf.")
    return extension


@contextmanager
def create_figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield an empty figure, and save it if the block succeeds.

    Args:
        path: Output file. Its extension selects the format.
        width: Width in inches.
        height: Height in inches.

    Raises:
        BaobianError: If `path` is not a valid output path for a plot.
    """
    with matplotlib.rc_context(_RC_PARAMS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A rare emoji is rendered as a box.
        figure = Figure((width, height), layout="constrained")
        yield figure
        with open_atomic_writer(path) as stream:
            figure.savefig(stream, format=get_plot_format(path))
