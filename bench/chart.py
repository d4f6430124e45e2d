"""Draws the README's chart from the tables in docs/benchmarks.md: `python bench/chart.py`."""

from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"

# A job's name in the tables, and its label in the chart.
HEADLINES = {
    "item cosine, movies-20m": "item similarities, film ratings",
    "item cosine, shop-10m": "item similarities, shop log",
    "top 10 for 20,000 users, shop-10m": "top-10 lists, shop log",
    "10 neighbours, 200k x 32, 10k queries": "10 nearest neighbours, 200k x 32",
    "k-means, 500k x 30, 50 given centres, 30 rounds": "k-means, 500k x 30",
    "tree of depth 12, 500k x 30, beside XGBoost exact": "decision tree, 500k x 30",
    "forest of 50, 100k x 30, fit": "random forest, 100k x 30",
    "network (128,), batch 128, Fashion-MNIST": "neural network, Fashion-MNIST",
    "logit, 1M x 50, float64": "logit, 1M x 50",
    "logit, 30k x 300, float64": "logit, 30k x 300",
    "RBF SVM, 20k x 30, float64, C = 1": "RBF SVM, 20k x 30",
    "itemsets, Online Retail, support 0.300%": "frequent itemsets, Online Retail",
    "read a CSV file, 1,000,000 x 16": "reading a CSV file, 1M x 16",
}
PEERS = {"intelex": "scikit-learn-intelex", "eclat": "pyfim"}
SECONDS = {"s": 1, "ms": 1e-3, "µs": 1e-6}
FASTER, SLOWER, INK, FAINT = "#2166ac", "#c8551b", "#222222", "#666666"


class Result(NamedTuple):
    ratio: float
    label: str
    peer: str


def headlines(page: str) -> list[Result]:
    """The headline jobs, the lowest ratio first."""
    rows = [line.strip("| ").split(" | ") for line in page.splitlines() if line.startswith("|")]
    by_job = {job: cells for job, *cells in rows}
    results = []
    for job, label in HEADLINES.items():
        if job not in by_job:
            raise ValueError(f"benchmarks.md has no row {job!r}: change it in HEADLINES")
        ours, peer, theirs, stated = by_job[job][:4]
        ratio = float(stated.removesuffix("x"))
        if ratio < 1:  # one decimal is too coarse for a log axis there
            ratio = seconds(theirs) / seconds(ours)
        results.append(Result(ratio, label, PEERS.get(peer, peer)))
    return sorted(results)


def seconds(time: str) -> float:
    number, unit = time.split()
    return float(number) * SECONDS[unit]


def draw(results: list[Result]) -> Figure:
    figure = Figure(figsize=(8.6, 0.9 + 0.25 * len(results)), layout="constrained")
    ax = figure.subplots()
    ratios, labels, peers = zip(*results, strict=True)
    places = range(len(results))
    colours = [FASTER if ratio >= 1 else SLOWER for ratio in ratios]
    bars = ax.barh(places, [ratio - 1 for ratio in ratios], 0.62, left=1, color=colours)
    texts = [f"{ratio:.1f}x" if ratio >= 1 else f"{ratio:.2f}x" for ratio in ratios]
    ax.bar_label(bars, texts, padding=3, color=INK)
    ax.axvline(1, color=INK, linewidth=1)

    ax.set_xscale("log")
    ticks = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300]
    ax.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    ax.set_xlim(min(ratios[0], 1) / 2.2, max(ratios[-1], 1) * 2.2)
    ax.set_xlabel("the peer's time over nearkin's, on two cores; right of the line is faster")
    ax.set_yticks(places, labels)
    ax.margins(y=0.02)
    ax.minorticks_off()
    ax.tick_params(length=0, labelcolor=INK)
    ax.grid(axis="x", color="#e6e6e6")
    ax.set_axisbelow(True)
    ax.spines[:].set_visible(False)

    right = ax.secondary_yaxis("right")
    right.set_ticks(places, [f"vs {peer}" for peer in peers])
    right.tick_params(length=0, labelcolor=FAINT)
    right.spines[:].set_visible(False)
    return figure


if __name__ == "__main__":
    page = (DOCS / "benchmarks.md").read_text(encoding="utf-8")
    draw(headlines(page)).savefig(DOCS / "images" / "ratios.png", dpi=110)
