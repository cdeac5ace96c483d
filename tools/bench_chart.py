"""Draws the benchmark's results.json: each rate as a share of the bare engine's."""

import argparse
import json
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

BARE = "bare engine"
COLOURS = {"nvinfer": "#9aa0a6", "rsinfer": "#1a73e8", "rsinfer, no probability map": "#8ab4f8"}


def read_rates(path: Path) -> dict[str, dict[str, float]]:
    """Rates by workload and contender, where the bare engine ran beside nvinfer or one lane."""
    rates: dict[str, dict[str, float]] = {}
    for row in json.loads(path.read_text(encoding="utf-8")):
        rates.setdefault(row["workload"], {})[row["contender"]] = row["rate"]["median"]
    rivals = {"nvinfer", "rsinfer, 1 lane"}
    return {name: rate for name, rate in rates.items() if BARE in rate and rivals & set(rate)}


def draw(workloads: dict[str, dict[str, float]]) -> Figure:
    figure = Figure(figsize=(8, 0.6 * len(workloads) + 1), layout="constrained")
    axes = figure.subplots()
    top, ticks, legend = 0.0, [], {}
    for rates in workloads.values():
        shown = [name for name in COLOURS if name in rates]
        ticks.append(top + (len(shown) - 1) / 2)
        for name in shown:
            bar = axes.barh(top, 100 * rates[name] / rates[BARE], 0.9, color=COLOURS[name])
            axes.bar_label(bar, [f"{rates[name]:,.0f}/s"], padding=3, fontsize=9)
            legend[name] = bar[0]
            top += 1
        top += 0.7
    axes.axvline(100, color="#d0d0d0", linewidth=1, zorder=0)
    axes.set_yticks(ticks, list(workloads))
    axes.set(xlim=(0, 112), xlabel="% of the bare engine's rate")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(legend.values(), legend.keys(), loc="outside upper left", ncols=3, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path, help="an .svg or .png file")
    arguments = parser.parse_args()
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "rsinfer"})
    draw(read_rates(arguments.results)).savefig(arguments.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
