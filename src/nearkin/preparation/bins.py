"""Intervals of a numeric column. Each holds its lower edge, and the outer two have no end."""

from itertools import pairwise

import numpy as np

from .._kernels.protocol import Doubles, Reals


def find_edges(cells: Reals, count: int, binning: str) -> Doubles:
    """From the least value to the greatest. Tied values are never parted, so bins may be fewer."""
    present = cells[~np.isnan(cells)].astype(np.float64)
    if not len(present):
        return np.zeros(2)
    low, high = present.min(), present.max()
    if low == high:
        cuts = np.empty(0)
    elif binning == "width":
        # Rounded, since the value 0.3 belongs above the cut 3 * 0.1.
        digits = 14 - int(np.log10(max(-low, high)) // 1)
        even = 2 * np.linspace(low / 2, high / 2, count + 1)[1:-1]  # high - low may overflow
        cuts = np.array([round(cut, digits) for cut in even.tolist()])
        cuts = cuts.astype(cells.dtype).clip(low, high)
    else:
        values, counts = np.unique(present, return_counts=True)
        below = counts.cumsum()[:-1]  # each value but the least
        wanted = np.arange(1, count) * len(present) / count
        cuts = values[1:][np.searchsorted((below[:-1] + below[1:]) / 2, wanted)]
    return np.concatenate([[low], np.unique(cuts), [high]])


def bin_codes(cells: Reals, edges: Doubles) -> Doubles:
    return np.where(np.isnan(cells), np.nan, np.searchsorted(edges[1:-1], cells, side="right"))


def bin_labels(edges: Doubles) -> list[str]:
    """With six digits, or as many as tell the edges apart."""
    for digits in range(6, 18):
        texts = [_rounded(edge, digits) for edge in edges.tolist()]
        if len(set(texts)) == len(set(edges)):
            break
    labels = [f"[{low}, {high})" for low, high in pairwise(texts)]
    return [*labels[:-1], labels[-1][:-1] + "]"]


def _rounded(edge: float, digits: int) -> str:
    return f"{edge:.0f}" if 10**digits <= abs(edge) < 1e15 else f"{edge + 0.0:.{digits}g}"
