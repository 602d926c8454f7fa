"""Charts in one style, as SVG that can stand in a page or in a file of its own."""

import io
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Values = ParamSpec("Values")

# After Okabe and Ito, so that colour-blind readers can tell them apart.
BLUE, SKY, ORANGE, GREEN = "#0b63b0", "#6db7e8", "#d97b12", "#1a9370"
INK, GREY, BAND = "#1c2733", "#5b6875", "#e6f3ea"

_LEFT_IN, _RIGHT_IN, _TOP_IN, _BOTTOM_IN, _BETWEEN_IN = 0.5, 0.12, 0.28, 0.45, 0.42
_COMPRESSED_TICKS = np.array([-10, -1, 0, 0.5, 1, 3, 10, 30, 100])
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "heatpilot",  # the same data give the same bytes
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "text.parse_math": False,
    "text.color": INK,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.labelcolor": GREY,
    "axes.edgecolor": "#c5ccd3",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.formatter.useoffset": False,
    "grid.color": GREY,
    "grid.alpha": 0.16,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.4,
    "legend.frameon": False,
}


def chart(
    width_in: float, *panel_heights_in: float
) -> Callable[[Callable[Concatenate[Sequence[Axes], Values], None]], Callable[Values, Markup]]:
    """Turns `draw(panels, ...)` into a function of the other arguments that returns the SVG.

    The panels are stacked over one x axis. Margins are fixed, as fitting them doubles the time.
    """
    panels_in, count = sum(panel_heights_in), len(panel_heights_in)
    height_in = _TOP_IN + panels_in + _BETWEEN_IN * (count - 1) + _BOTTOM_IN
    grid = {
        "left": _LEFT_IN / width_in,
        "right": 1 - _RIGHT_IN / width_in,
        "top": 1 - _TOP_IN / height_in,
        "bottom": _BOTTOM_IN / height_in,
        "hspace": _BETWEEN_IN * count / panels_in,
        "height_ratios": panel_heights_in,
    }

    def decorate(
        draw: Callable[Concatenate[Sequence[Axes], Values], None],
    ) -> Callable[Values, Markup]:
        @wraps(draw)
        def render(*args: Values.args, **kwargs: Values.kwargs) -> Markup:
            with rc_context(_STYLE), io.StringIO() as file:
                figure = Figure((width_in, height_in))
                panels = figure.subplots(count, sharex=True, squeeze=False, gridspec_kw=grid)
                draw(list(panels[:, 0]), *args, **kwargs)
                unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
                figure.savefig(file, format="svg", metadata=unsigned)
                svg = file.getvalue()
            return Markup(svg[svg.index("<svg") :])

        return render

    return decorate


def compress_large_values(panel: Axes, linear_up_to: float) -> None:
    """Makes the axis logarithmic, where a learning curve's first points would flatten it."""
    if max(map(abs, panel.get_ylim())) > 4 * linear_up_to:
        panel.set_yscale("symlog", linthresh=linear_up_to)
        panel.autoscale(axis="y")
        low, high = panel.get_ylim()
        panel.set_yticks(ticks := linear_up_to * _COMPRESSED_TICKS, [f"{tick:g}" for tick in ticks])
        panel.set_ylim(low, max(high, linear_up_to))
        panel.minorticks_off()
