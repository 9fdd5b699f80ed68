"""Bar charts of the study's findings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from surefoot_models.study.analysis import Analysis, Finding

_TIME = "seconds above own mean"
_CHARTS = {
    "time": ("paired t", "Time to answer", _TIME, None),
    "accuracy": ("exact McNemar", "Accuracy", "share answered correctly", (0, 1.05)),
    "difficulty": ("Wilcoxon", "Difficulty", "rating, from 1 (very easy) to 5", (0, 5.2)),
    "effects": ("independent t", "What makes a tree slow to read", _TIME, None),
    "preference": ("chi-square", "Preference", "share of participants", (0, 1.05)),
}
"""By file name: the test whose findings it shows, its title, its unit, and the ends of its axis."""

_COLOURS = {"complete": "#1d5fc2", "contrastive": "#5fb878"}
_GREY = "#8794a3"


def write_plots(analysis: Analysis, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (test, title, unit, limits) in _CHARTS.items():
        findings = [finding for finding in analysis.tests if finding.test == test]
        figure = _chart(findings, unit, limits)
        figure.suptitle(title + (" (SYNTHETIC DATA)" if analysis.synthetic else ""), fontweight="bold")
        figure.supxlabel("Means with standard errors. * significant after Benjamini-Hochberg.", fontsize=8)
        figure.savefig(folder / f"{name}.png", dpi=120)
    return [folder / f"{name}.png" for name in _CHARTS]


def _chart(findings: Sequence[Finding], unit: str, limits: tuple[float, float] | None) -> Figure:
    figure = Figure(figsize=(max(2.4 * len(findings) + 0.6, 4.8), 3.8), layout="constrained")
    panels = figure.subplots(1, len(findings), sharey=True, squeeze=False)[0]
    for panel, finding in zip(panels, findings, strict=True):
        means = [np.nan if mean is None else mean for mean in finding.means.values()]
        errors = [stats.sem(values) if len(values) > 1 else 0.0 for values in finding.groups.values()]
        colours = [_COLOURS.get(name, _GREY) for name in finding.groups]
        panel.bar([0, 1], means, 0.7, yerr=errors, capsize=4, color=colours)
        panel.set_xticks([0, 1], [f"{name}\nn = {len(values)}" for name, values in finding.groups.items()])
        result = "no test" if finding.p is None else f"p = {finding.p:.2g}" + (" *" if finding.significant else "")
        panel.set_title(finding.comparison.replace(", ", ",\n") + "\n" + result, fontsize=10)
        panel.axhline(0, color="black", linewidth=0.8)
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_xlim(-0.6, 1.6)
    panels[0].set(ylabel=unit, ylim=limits or panels[0].get_ylim())
    return figure
