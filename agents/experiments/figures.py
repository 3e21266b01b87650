"""The figure of learning curves."""

import itertools
import math
from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, PercentFormatter

from agents.experiments.arms import ARM_KEY
from agents.experiments.comparison import WITH_SEARCH, Group
from agents.utils.figures import Figure, disable_math_text

_TITLES = {
    "mistakes": "Mistakes, one move ahead",
    "value_error": "RMS distance of values from the truth",
    "error": "RMS distance from the TD targets",
}
_LINE_STYLES = ("-", "--", ":", "-.")
MAX_LABEL_LENGTH = 70


@disable_math_text
def draw_curves(groups: Sequence[Group], x: str) -> Figure:
    """`x` is "games" or "minutes". If the groups have `nodes`, the last panel is a bar chart."""
    legend_columns = 3 if max(len(group.label) for group in groups) < 45 else 2
    legend_rows = math.ceil(len(groups) / legend_columns)
    figure = Figure(figsize=(13, 4.2 + 0.22 * legend_rows), layout="constrained")
    panels = dict(zip(_TITLES, figure.subplots(1, len(_TITLES)), strict=True))
    colours = mpl.rcParams["axes.prop_cycle"].by_key()["color"]
    style_cycle = itertools.cycle(itertools.product(_LINE_STYLES, colours))
    styles = list(itertools.islice(style_cycle, len(groups)))
    if groups[0].nodes:
        _draw_stages(panels.pop("error"), groups, [colour for _, colour in styles])

    x_key = "games" if x == "games" else "seconds"
    x_divisor = 1 if x == "games" else 60
    lines = []
    for metric_name, panel in panels.items():
        for group, (style, colour) in zip(groups, styles, strict=True):
            if curve := group.compute_curve(x_key, metric_name):
                x_values, (mean, low, high) = curve
                x_values = x_values / x_divisor
                lines += panel.plot(x_values, mean, style, color=colour, linewidth=1.4)
                panel.fill_between(x_values, low, high, color=colour, alpha=0.2, linewidth=0)
        panel.set(title=_TITLES[metric_name], xlabel=f"{x} of training", xlim=(0, None))
        if x == "games":
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        if panel.lines:
            _fit_y_axis(panel)
        panel.grid(alpha=0.3)
    panels["mistakes"].yaxis.set_major_formatter(lambda rate, _: f"{100 * rate:.3g}%")

    has_intervals = any(len(group.runs) > 1 for group in groups)
    figure.legend(
        lines[: len(groups)],
        [_truncate_label(group) for group in groups],
        loc="outside lower center",
        ncols=legend_columns,
        frameon=False,
        title="Means over seeds, with 95% intervals" if has_intervals else "",
    )
    return figure


def _truncate_label(group: Group) -> str:
    """Keep an arm's name, and otherwise the end, which is where paths differ."""
    label = group.label
    prefix = group.keys.get(ARM_KEY, "")
    if len(label) <= MAX_LABEL_LENGTH:
        return label
    return f"{prefix}…{label[len(prefix) + 1 - MAX_LABEL_LENGTH :]}"


def _fit_y_axis(panel: Axes) -> None:
    """Ignore the intervals, which are very wide for two seeds. A large range gets a log scale."""
    means = np.concatenate([np.asarray(line.get_ydata()) for line in panel.lines])
    if means.max() > 4 * means.min() > 0:
        panel.set(yscale="log", ylim=(means.min() / 1.2, means.max() * 1.2))
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
        panel.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    else:
        panel.set_ylim(0, 1.1 * means.max() or 1)


def _draw_stages(panel: Axes, groups: Sequence[Group], colours: Sequence[str]) -> None:
    width = 0.8 / len(groups)
    for index, group in enumerate(groups):
        untrained = np.mean([rows[0]["mistakes"] for rows in group.metrics])
        final = group.final_metrics
        heights = untrained, final["mistakes"].mean, final[WITH_SEARCH].mean
        centres = np.arange(3) - 0.4 + (index + 0.5) * width
        bars = panel.bar(centres, heights, width, color=colours[index])
        if len(groups) <= 4:
            panel.bar_label(bars, [f"{100 * height:.1f}" for height in heights], fontsize=7)
    panel.set_xticks(range(3), ["at the start", "trained", f"with {groups[0].nodes:,} nodes"])
    panel.set_title("Mistakes at each stage")
    panel.yaxis.set_major_formatter(PercentFormatter(1))
