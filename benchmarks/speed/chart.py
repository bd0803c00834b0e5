"""Draws the timing table."""

from __future__ import annotations

from pathlib import Path

from benchmarks.speed.timing import Row


def draw(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1 + 0.45 * len(rows)), layout="constrained")
    axes = figure.subplots()
    series = {
        "anomaly mode: a traceback": ([row.anomaly for row in rows], -0.2, "#999999"),
        "autofix propose: a checked repair": ([row.propose for row in rows], 0.2, "#1f6fb2"),
    }
    for label, (ratios, shift, colour) in series.items():
        bars = axes.barh([place + shift for place in range(len(rows))], ratios, 0.38, label=label, color=colour)
        axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
    axes.set_yticks(range(len(rows)), [row.name for row in rows])
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("time, as a ratio to one plain failing run")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
