"""The shared figure style: colour-blind safe, with a dot for each seed and a hollow marker for the paper."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ner_core.study.conditions import Condition, PublishedScores

# Okabe and Ito's palette, with grey in place of yellow
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777")
GRAY = COLORS[-1]
PAPER_MARKER: dict[str, Any] = {
    "marker": "D",
    "markerfacecolor": "none",
    "markersize": 7,
    "linestyle": "none",
}
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLORS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 11,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "font.size": 10,
    "text.parse_math": False,
}
_LEGEND_CHARACTERS_PER_INCH = 12


def create_panels(
    titles: Sequence[str], height: float = 3.6, *, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """Return a figure of `height` inches with a row of panels for `titles`. `sharey` links their y axes."""
    mpl.rcParams.update(STYLE)
    figure = Figure(figsize=(max(7.5, 4.8 * len(titles)), height), layout="constrained")
    panels = list(figure.subplots(1, len(titles), squeeze=False, sharey=sharey)[0])
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title)
    return figure, panels


def plot_scores(published: PublishedScores, label: str = "entity F1 on test") -> Figure:
    """Plot F1 of each condition in `published` that was run, with a panel per corpus and the x `label`."""
    groups = _group_by_corpus(published)
    figure, panels = create_panels(list(groups), 1.7 + 0.38 * max(map(len, groups.values())))
    for panel, conditions in zip(panels, groups.values(), strict=True):
        for row, condition in enumerate(conditions):
            scores = condition.get_scores()
            panel.plot(scores, [row] * len(scores), "o", color=COLORS[0], alpha=0.7, label="ours, a seed")
            if len(scores) > 1:
                panel.plot(scores.mean(), row, "|", color="black", markersize=16, label="mean")
            if (paper := published[condition]) is not None:
                panel.plot(paper, row, color=COLORS[1], label="paper", **PAPER_MARKER)
        panel.set_yticks(range(len(conditions)), [condition.system for condition in conditions])
        panel.set(xlabel=label, ylim=(len(conditions) - 0.5, -0.5))
    return add_legend(figure)


def plot_learning_curves(conditions: Iterable[Condition]) -> Figure:
    """Plot dev F1 by epoch for each seed of `conditions`, with a panel per corpus."""
    groups = _group_by_corpus(conditions)
    figure, panels = create_panels(list(groups))
    for panel, group in zip(panels, groups.values(), strict=True):
        curves = []
        for index, condition in enumerate(group):
            color = COLORS[index % len(COLORS)]
            for record in condition.records:
                curve = 100 * np.array(record.curve["dev"])
                epochs = range(1, len(curve) + 1)
                panel.plot(
                    epochs, curve, ".-", color=color, markersize=3, linewidth=1, label=condition.system
                )
                curves.append(curve)
        min_f1 = min(curve[len(curve) // 6] for curve in curves)  # earlier epochs would compress the y axis
        max_f1 = max(curve.max() for curve in curves)
        panel.set(xlabel="epoch", ylabel="entity F1 on dev", ylim=(min_f1 - 0.5, max_f1 + 0.5))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    return add_legend(figure)


def plot_scores_by_fraction(
    groups: Mapping[str, PublishedScores], label: str = "entity F1 on test"
) -> Figure:
    """Plot F1 by fraction of the labels, with a panel per item of `groups` and the y `label`."""
    figure, panels = create_panels(list(groups), 5.2, sharey=True)
    for panel, published in zip(panels, groups.values(), strict=True):
        by_system = _group_conditions(published, lambda condition: condition.system)
        for index, (system, conditions) in enumerate(by_system.items()):
            color = COLORS[index % len(COLORS)]
            fractions = np.array([condition.fraction for condition in conditions])
            means = [condition.get_scores().mean() for condition in conditions]
            panel.plot(fractions, means, color=color, label=system)
            for condition in conditions:
                scores = condition.get_scores()
                panel.plot([condition.fraction] * len(scores), scores, "o", color=color, markersize=4)
            x_offset = 1.5 * (index - 1)  # so that equal published scores do not overlap
            paper_scores = [published[condition] or np.nan for condition in conditions]
            panel.plot(fractions + x_offset, paper_scores, color=color, **PAPER_MARKER)
        if any(published.values()):
            panel.plot([], [], color=GRAY, label="paper", **PAPER_MARKER)
        panel.set(xlabel="fraction of the labels, %", xticks=fractions)
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, fontsize=8)
    panels[0].set_ylabel(label)
    return figure


def add_legend(figure: Figure) -> Figure:
    """Add one legend with the distinct labels of all panels of `figure`, and return `figure`."""
    handles_by_label = {
        label: handle
        for panel in figure.axes
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
    }
    characters_per_column = max(map(len, handles_by_label), default=0) + 6
    column_count = int(_LEGEND_CHARACTERS_PER_INCH * figure.get_figwidth() / characters_per_column)
    figure.legend(
        handles_by_label.values(),
        handles_by_label,
        loc="outside upper center",
        ncols=max(min(column_count, 4), 1),
    )
    return figure


def _group_by_corpus(conditions: Iterable[Condition]) -> dict[str, list[Condition]]:
    """Conditions that were not run are omitted."""
    completed = (condition for condition in conditions if condition.records)
    return _group_conditions(completed, lambda condition: condition.corpus)


def _group_conditions(
    conditions: Iterable[Condition], get_key: Callable[[Condition], str]
) -> dict[str, list[Condition]]:
    groups: dict[str, list[Condition]] = {}
    for condition in conditions:
        groups.setdefault(get_key(condition), []).append(condition)
    return groups
