"""Distances between dense points: of one pair, of all pairs, and to the nearest centre."""

import numpy as np

from ..blas import one_blas_thread
from ..protocol import Doubles, Indices, Job, Minkowski, Reals
from ..samples import middle
from .common import in_blocks, kernel, lean_kernel, lean_summing_kernel, read_only, sum_over_parts

_STRIP, _TILE = 128, 256


def terms_of(metric: Minkowski, columns: int) -> tuple[float, Doubles]:
    return float(metric.p), read_only(
        np.ones(columns) if metric.weights is None else metric.weights
    )


@lean_kernel
def distance_of(a: Reals, b: Reals, p: float, weights: Doubles) -> float:
    if p == 1:
        return _sum_of_powers(a, b, weights, False)
    squares = _sum_of_powers(a, b, weights, True) if p == 2 else 0.0
    # The sum may square a difference before it applies a weight, which can be as large as 1e200.
    if 1e-90 < squares < 1e280:
        return float(np.sqrt(squares))
    # Relative to the largest difference, no power overflows or vanishes.
    largest = total = 0.0
    for column in range(len(a)):
        largest = max(largest, abs(np.float64(a[column]) - b[column]) * weights[column] ** (1 / p))
    if largest == 0 or np.isinf(largest) or np.isinf(p):
        return largest
    for column in range(len(a)):
        total += weights[column] * (abs(np.float64(a[column]) - b[column]) / largest) ** p
    return float(largest * total ** (1 / p))


@lean_summing_kernel
def _sum_of_powers(a: Reals, b: Reals, weights: Doubles, square: bool) -> float:
    total = 0.0
    for column in range(len(a)):
        difference = abs(np.float64(a[column]) - b[column])
        total += weights[column] * difference * (difference if square else 1.0)
    return total


def pairwise_distances(
    rows: Reals, others: Reals, metric: Minkowski, squared: bool, careful: bool, job: Job
) -> Reals:
    out = np.empty((len(rows), len(others)), rows.dtype)
    by_squares = metric.p == 2 and metric.weights is None and not careful
    few = min(len(rows), len(others)) < 32 < rows.shape[1]
    if by_squares and rows.shape[1] > 64 and not few:
        _fill_by_products(rows, others, squared, out, job)
        return out
    rows, others, terms = read_only(rows), read_only(others), terms_of(metric, rows.shape[1])

    def fill(begin: int, end: int) -> None:
        if not by_squares:
            _fill(rows, others, *terms, squared, out, begin, end)
            return
        _fill_squares(rows[begin:end], others, few, out[begin:end])
        if not squared:
            np.sqrt(out[begin:end], out=out[begin:end])

    in_blocks(len(rows), job, fill, max(64, 2**19 // (others.size + 1)) if by_squares else 16)
    return out


@lean_kernel
def _fill(
    rows: Reals,
    others: Reals,
    p: float,
    weights: Doubles,
    squared: bool,
    out: Reals,
    begin: int,
    end: int,
) -> None:
    for first in range(0, len(others), 256):
        for row in range(begin, end):
            for other in range(first, min(first + 256, len(others))):
                a, b = rows[row], others[other]
                out[row, other] = (
                    _sum_of_powers(a, b, weights, True)
                    if squared
                    else distance_of(a, b, p, weights)
                )


def _about(points: Reals, centre: Reals) -> tuple[Reals, Reals]:
    """The points less the centre, and their squared norms."""
    centred = points - centre
    return centred, np.einsum("ij,ij->i", centred, centred)


def _fill_by_products(rows: Reals, others: Reals, squared: bool, out: Reals, job: Job) -> None:
    """BLAS is several times faster than any loop here. Of a square, half is mirrored."""
    centre, is_square = middle(others).astype(others.dtype), others is rows
    across, across_norms = _about(others, centre)

    def fill(begin: int, end: int) -> None:
        room = np.empty(_TILE * _TILE, out.dtype)
        for top in range(begin, end, _TILE):
            some = slice(top, top + _TILE)
            down, norms = (
                (across[some], across_norms[some]) if is_square else _about(rows[some], centre)
            )
            for left in range(top if is_square else 0, len(others), _TILE):
                these = slice(left, left + _TILE)
                tile = room[: len(down) * len(across[these])].reshape(len(down), -1)
                np.matmul(down, across[these].T, out=tile)
                pairs = read_only(rows[some]), read_only(others[these])
                _squares_from_products(*pairs, norms, across_norms[these], tile)
                out[some, these] = tile if squared else np.sqrt(tile, out=tile)
                if is_square:
                    out[these, some] = tile.T

    with one_blas_thread():
        in_blocks(len(rows), job, fill, _TILE)


@lean_summing_kernel
def _squares_from_products(
    rows: Reals, others: Reals, norms: Reals, other_norms: Reals, tile: Reals
) -> None:
    """A pair that is so near that the norms would cancel more than three bits is summed anew."""
    for row in range(len(rows)):
        for other in range(len(others)):
            both = _gap(norms[row], -other_norms[other])
            square = _gap(both, tile[row, other] + tile[row, other])
            if not 8 * square > both:
                square = 0.0
                for column in range(rows.shape[1]):
                    square += _gap(rows[row, column], others[other, column]) ** 2
            tile[row, other] = square


@lean_summing_kernel
def _squares_along(rows: Reals, others: Reals, out: Reals) -> None:
    """Vectorised along the columns, for four of the others at once. Spares repeat the last."""
    last = len(others) - 1
    for i in range(0, len(others), 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        for row in range(len(rows)):
            a = b = c = d = out.dtype.type(0)
            for column in range(rows.shape[1]):
                value = rows[row, column]
                a += _gap(value, others[i, column]) ** 2
                b += _gap(value, others[j, column]) ** 2
                c += _gap(value, others[k, column]) ** 2
                d += _gap(value, others[m, column]) ** 2
            out[row, i], out[row, j], out[row, k], out[row, m] = a, b, c, d


@lean_kernel
def _gap(a: float, b: float) -> float:
    """Apart from the sum, which may be reordered, so that this is done first."""
    return a - b


@lean_kernel
def _squares_across(rows: Reals, others: Reals, strip: Reals, out: Reals) -> None:
    """Vectorised across the others, which are first turned on their side."""
    for other in range(len(others)):
        for column in range(rows.shape[1]):
            strip[column, other] = others[other, column]
    for row in range(len(rows)):
        sums = out[row]
        sums[:] = 0
        whole = rows.shape[1] // 4 * 4
        for column in range(0, whole, 4):  # four at once, or the sums' loads and stores would rule
            a, b, c, d = rows[row, column : column + 4]
            e, f, g, h = strip[column], strip[column + 1], strip[column + 2], strip[column + 3]
            for i in range(len(others)):
                sums[i] += (a - e[i]) ** 2 + (b - f[i]) ** 2 + ((c - g[i]) ** 2 + (d - h[i]) ** 2)
        for column in range(whole, rows.shape[1]):
            value, values = rows[row, column], strip[column]
            for other in range(len(others)):
                sums[other] += (value - values[other]) ** 2


@kernel
def _fill_squares(rows: Reals, others: Reals, few: bool, out: Reals) -> None:
    strip, tile = (
        np.empty((rows.shape[1], _STRIP), out.dtype),
        np.empty((_STRIP, _STRIP), out.dtype),
    )
    for top in range(0, len(rows), _STRIP):
        for left in range(0, len(others), _STRIP):
            some, these = rows[top : top + _STRIP], others[left : left + _STRIP]
            if not few and 4 * len(these) < len(some):  # too few of them to fill a vector
                _squares_across(these, some, strip, tile)
                for other in range(len(these)):
                    target = out[top:, left + other]
                    for row in range(len(some)):
                        target[row] = tile[other, row]
                continue
            if few:
                _squares_along(some, these, tile)
            else:
                _squares_across(some, these, strip, tile)
            for row in range(len(some)):
                line = out[top + row, left:]
                for other in range(len(these)):
                    line[other] = tile[row, other]


def assign_to_centres(
    rows: Reals, weights: Doubles, centres: Reals, job: Job
) -> tuple[Indices, Reals, Doubles]:
    labels, squares = np.empty(len(rows), np.int32), np.empty(len(rows), rows.dtype)
    rows, weights, centres = read_only(rows), read_only(weights), read_only(centres)

    def assign(part: slice) -> Doubles:
        return _assign(rows[part], weights[part], centres, labels[part], squares[part])

    return labels, squares, sum_over_parts(len(rows), rows.size * (len(centres) + 8), job, assign)


@kernel
def _assign(
    rows: Reals, weights: Doubles, centres: Reals, labels: Indices, squares: Reals
) -> Doubles:
    totals = np.zeros((len(centres), rows.shape[1] + 1))
    strip, sums = (
        np.empty((rows.shape[1], _STRIP), rows.dtype),
        np.empty((len(centres), _STRIP), rows.dtype),
    )
    for first in range(0, len(rows), _STRIP):
        some, nearest, least = rows[first : first + _STRIP], labels[first:], squares[first:]
        if rows.shape[1] > 32 and len(centres) < 32:
            _squares_along(centres, some, sums)
        else:
            _squares_across(centres, some, strip, sums)
        for centre in range(len(centres)):
            for row in range(len(some)):
                is_nearer = centre == 0 or sums[centre, row] < least[row]
                nearest[row] = centre if is_nearer else nearest[row]
                least[row] = sums[centre, row] if is_nearer else least[row]
        for row in range(len(some)):
            label, weight = np.uint32(nearest[row]), weights[first + row]
            for column in range(rows.shape[1] if weight else 0):
                totals[label, column] += weight * some[row, column]
            totals[label, -1] += weight
    return totals
