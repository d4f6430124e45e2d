"""Which categories are alike in outcome: Ward's clustering, cut by a test of significance.

Merging two groups costs what it takes from the sum of squares between groups. For classes that
sum is Pearson's chi-square. The groups are chosen by looking at the outcome, so a difference has
to pass the critical value of the whole table (Scheffé's rule): the test of a single pair would
find groups in pure noise.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from .._base import checks
from .._kernels.protocol import Doubles

Places = NDArray[np.intp]


class Pivot(NamedTuple):
    """For each category its rows, and its mean outcome or the share of each class."""

    counts: NDArray[Any]
    means: Doubles

    @classmethod
    def of_classes(cls, slots: Places, codes: Places) -> Self:
        size, classes = int(slots.max()) + 1, int(codes.max()) + 1
        checks.fits_in_memory(32 * size * classes, "the pivot table", "give y fewer classes")
        cells = np.bincount(slots * classes + codes, minlength=size * classes).reshape(size, -1)
        return cls(cells.sum(axis=1), cells / cells.sum(axis=1, keepdims=True))

    @classmethod
    def of_numbers(cls, slots: Places, numbers: Doubles) -> Self:
        counts, origin = np.bincount(slots), numbers[0]  # about which a constant stays exact
        return cls(counts, origin + (np.bincount(slots, numbers - origin) / counts)[:, None])

    @property
    def overall(self) -> Doubles:
        return self.merged(np.zeros(len(self.counts), np.intp)).means.ravel()

    def merged(self, groups: Places) -> Self:
        counts, origin = np.bincount(groups, self.counts), self.means[0]
        sums = np.zeros((len(counts), len(origin)))
        np.add.at(sums, groups, (self.means - origin) * self.counts[:, None])
        return type(self)(counts, origin + sums / counts[:, None])

    def costs(self, place: int) -> Doubles:
        """Of merging one group with each other one."""
        counts, own = self.counts, self.counts[place]
        gaps = self.means - self.means[place]
        costs: Doubles = counts * own / (counts + own) * np.einsum("ij,ij->i", gaps, gaps)
        costs[counts == 0] = costs[place] = np.inf
        return costs


def find_groups(
    pivot: Pivot,
    slots: Places,
    numbers: Doubles | None,
    alpha: float,
    min_count: int,
    max_groups: int | None,
) -> tuple[Places, int]:
    """The group of each category, and the group of unseen ones. `numbers` is a numeric outcome."""
    if numbers is None:
        standard = Pivot(pivot.counts, pivot.means / np.sqrt(pivot.overall))
    else:
        unit = np.ptp(numbers) or 1.0  # in which squares neither overflow nor vanish
        standard = Pivot(pivot.counts, (pivot.means - numbers[0]) / unit)
        residuals = (numbers - pivot.means[slots, 0]) / unit
    rare = pivot.counts < min_count
    pools = _pool(standard, rare, min_count)
    pooled = standard.merged(pools)
    freedom, spare = len(pooled.counts) - 1, len(slots) - len(pivot.counts)
    if numbers is None:
        critical = float(special.chdtri(max(freedom * (pivot.means.shape[1] - 1), 1), alpha))
    elif freedom and spare:
        variance = max(float(residuals @ residuals) / spare, 1e-24)  # above rounding errors
        critical = variance * freedom * float(special.fdtri(freedom, spare, 1 - alpha))
    else:
        critical = np.inf
    groups = _cut(pooled, critical, max_groups)[pools]
    # Numbered by their outcome, which for classes is the share of the last.
    groups = np.argsort(np.argsort(pivot.merged(groups).means[:, -1], kind="stable"))[groups]
    if rare.any():
        return groups, int(groups[rare][0])
    gaps = standard.merged(groups).means - standard.overall
    return groups, int(np.linalg.norm(gaps, axis=1).argmin())


def _pool(pivot: Pivot, rare: NDArray[np.bool_], min_count: int) -> Places:
    """The rare become one, whatever their outcomes. If that is rare too, it joins the likest."""
    pools = np.unique(np.where(rare, -1, np.arange(len(rare))), return_inverse=True)[1]
    if 0 < pivot.counts[rare].sum() < min_count and not rare.all():
        pools[rare] = pivot.merged(pools).costs(0).argmin()
        pools -= 1
    return pools


def _cut(pivot: Pivot, critical: float, max_groups: int | None) -> Places:
    size = len(pivot.counts)
    pairs, costs = _merges(pivot)
    count = max(int(np.count_nonzero(costs <= critical)), size - (max_groups or size))
    made = pairs[np.argsort(costs, kind="stable")[:count]]
    links = sparse.coo_array((np.ones(count), (made[:, 0], made[:, 1])), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(np.intp)


def _merges(pivot: Pivot) -> tuple[Places, Doubles]:
    """By a chain of nearest neighbours. SciPy's linkage takes no weights."""
    counts, means = pivot = Pivot(pivot.counts.copy(), pivot.means.copy())
    pairs, paid = np.empty((len(counts) - 1, 2), np.intp), np.empty(len(counts) - 1)
    chain: list[int] = []
    for merge in range(len(paid)):
        chain = chain or [int(counts.argmax())]
        costs = pivot.costs(chain[-1])
        while len(chain) < 2 or costs.min() < costs[chain[-2]] * (1 - 1e-12):  # a tie ends it
            chain.append(int(costs.argmin()))
            costs = pivot.costs(chain[-1])
        gone, kept = pairs[merge] = chain.pop(), chain.pop()
        paid[merge] = costs[kept]
        counts[kept] += counts[gone]
        means[kept] += (means[gone] - means[kept]) * (counts[gone] / counts[kept])
        counts[gone] = 0
    return pairs, paid
