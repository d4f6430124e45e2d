"""The principal axes of a matrix, by the cheapest route that gets the wanted ones right.

The eigenvalues of a matrix of cross products are good to a rounding error of the largest. Where
that is too coarse, the axes come from the SVD of a factor that is good column by column.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.linalg import lapack

from .._base.directions import oriented
from .._kernels import kernels
from .._kernels.protocol import Doubles, Job, Reals
from .._kernels.samples import middle
from .._kernels.statistics_protocol import NO_SERIES

_RESOLVED = 1e-8  # an eigenvalue above this share of the largest keeps half of float64's digits
_RESOLVED_FLOAT32 = 1e-10  # and above this, about as many as float32 has
_RESOLVED_ROUGHLY = 1e-3  # the same as the first, where the products were taken in float32
_COLLINEAR = 1e-6  # a column with less of its variance to itself is measured again from the rows
_ROUNDING = 1e-14  # a spread below this share of its columns' is none


class Axes(NamedTuple):
    """Orthonormal directions as rows, the sum of squares along each, and that along all others."""

    directions: Doubles
    squares: Doubles
    rest: float

    def leading(self, wanted: float) -> "Axes":
        """So many axes or, for a share, the fewest that hold more than it."""
        if wanted < 1:
            held = self.squares.cumsum()
            wanted = int((held <= wanted * (held[-1] + self.rest)).sum()) + 1
        count = int(wanted)
        rest = self.rest + float(self.squares[count:].sum())
        return Axes(self.directions[:count], self.squares[:count], rest)


def principal_axes(
    rows: Reals, wanted: float, standardize: bool, names: Sequence[str], job: Job
) -> tuple[Doubles, Doubles, Axes]:
    """The columns' means, what they were divided by, and a count or a share of the axes."""
    route = _from_columns if len(rows) > rows.shape[1] else _from_rows
    mean, scale, axes = route(rows, wanted, standardize, names, job)
    return mean, scale, axes._replace(directions=oriented(axes.directions))


def centred_blocks(rows: Reals, origin: Reals) -> Iterator[tuple[slice, Reals]]:
    """The rows less the origin, in its type. Each block overwrites the last, in the cache."""
    step = max(256, (1 << 16) // rows.shape[1])
    room = np.empty((min(step, len(rows)), rows.shape[1]), origin.dtype)
    for begin in range(0, len(rows), step):
        block = slice(begin, begin + step)
        yield block, np.subtract(rows[block], origin, out=room[: len(rows) - begin])


def _from_columns(
    rows: Reals, wanted: float, standardize: bool, names: Sequence[str], job: Job
) -> tuple[Doubles, Doubles, Axes]:
    """For a tall matrix: one pass for the columns' cross products."""
    origin, narrow = middle(rows), rows.dtype == np.float32
    for rough in (True, False) if narrow and rows.shape[1] > 100 else (False,):
        shift, scatter = _scatter(rows, origin, rough, job)
        lost = _unsquarable(rows, origin, scatter.diagonal(), 1e-25 if rough else 1e-290)
        if rough and lost.any():
            continue
        scale = _scale(scatter.diagonal(), lost, len(rows), standardize, names)
        varying = np.flatnonzero(scatter.diagonal())
        scatter = (scatter / scale / scale[:, None])[np.ix_(varying, varying)]
        axes = _eigen_axes(scatter, wanted, len(varying))
        if not rough or _is_resolved(axes, len(varying), _RESOLVED_ROUGHLY):
            break
        if len(_cholesky(scatter, _RESOLVED_ROUGHLY)[0]) == len(varying):
            break  # the columns differ in scale, which costs their products no digits
    if not _is_resolved(axes, len(varying), _RESOLVED_FLOAT32 if narrow else _RESOLVED):
        selector = np.diag(1 / scale)[:, varying]
        axes = _singular_axes(_factor(scatter, rows, origin, shift, selector)).leading(wanted)
    return origin + shift, scale, _with_constants(axes, varying, rows.shape[1], wanted)


def _from_rows(
    rows: Reals, wanted: float, standardize: bool, names: Sequence[str], job: Job
) -> tuple[Doubles, Doubles, Axes]:
    """For a wide matrix: the rows' cross products, which have the same eigenvalues."""
    origin = middle(rows)
    with np.errstate(all="ignore"):
        centred = rows - origin
        shift = centred.mean(axis=0)
        centred -= shift
        squares = np.einsum("ij,ij->j", centred, centred)
    lost = _unsquarable(rows, origin, squares, 1e-290)
    scale = _scale(squares, lost, len(rows), standardize, names)
    if standardize:
        centred /= scale
    axes = _eigen_axes(centred @ centred.T, wanted, len(rows) - 1)
    if not _is_resolved(axes, len(rows) - 1, _RESOLVED):
        return origin + shift, scale, _singular_axes(centred).leading(wanted)
    # Centring leaves the last axis no variance. The QR finds it a direction, and scales the others.
    missing = (0, int(wanted == len(rows)))
    spans = np.pad(axes.directions, (missing, (0, 0))) @ centred
    directions = linalg.qr(spans.T, mode="economic", overwrite_a=True, check_finite=False)[0].T
    axes = Axes(np.asarray(directions, np.float64), np.pad(axes.squares, missing), axes.rest)
    return origin + shift, scale, axes


def _scatter(rows: Reals, origin: Doubles, rough: bool, job: Job) -> tuple[Doubles, Doubles]:
    """The mean less the origin, and the cross products about the mean."""
    count = len(rows)
    sums = kernels().cross_products(rows, origin, np.ones(count), NO_SERIES, rough, job)
    shift = sums[-1, :-1] / count
    with np.errstate(all="ignore"):
        return shift, sums[:-1, :-1] - count * np.outer(shift, shift)


def _unsquarable(rows: Reals, origin: Doubles, squares: Doubles, least: float) -> NDArray[np.bool_]:
    """The columns whose squares overflowed, or vanished though the column is not constant."""
    lost = ~(np.abs(squares) < 1e300)
    faint = np.flatnonzero(squares < least)
    for block in np.array_split(rows, 1 + (len(rows) * len(faint) >> 18)):
        lost[faint] |= (block[:, faint] != origin[faint]).any(axis=0)
    return lost


def _scale(
    squares: Doubles, lost: NDArray[np.bool_], count: int, standardize: bool, names: Sequence[str]
) -> Doubles:
    """What to divide each column by, if the columns' sums of squares allow an analysis."""
    if lost.any():
        name = names[int(lost.argmax())]
        raise ValueError(f"the values of {name!r} are too large or small to square: rescale it")
    if not squares.any():
        raise ValueError("every column of X is constant: PCA needs rows that differ")
    return np.where(standardize & (squares > 0), np.sqrt(squares / (count - 1)), 1.0)


def _eigen_axes(products: Doubles, wanted: float, rank: int) -> Axes:
    size = len(products)
    if 1 <= wanted <= size // 8:
        last = size - int(wanted), size - 1
        values, vectors = linalg.eigh(products, subset_by_index=last, check_finite=False)
        if len(values) == wanted:  # LAPACK can come back short where eigenvalues tie
            return Axes(vectors.T[::-1], values[::-1], float(products.trace() - values.sum()))
    values, vectors = linalg.eigh(products, driver="evd", check_finite=False)
    return Axes(vectors.T[::-1][:rank], values[::-1][:rank], 0.0).leading(wanted)


def _is_resolved(axes: Axes, rank: int, share: float) -> bool:
    """Whether the last axis, and the rest if there is any, stand clear of the first's rounding."""
    rest = axes.rest if len(axes.squares) < rank else np.inf
    return bool(min(axes.squares[-1], rest) > share * axes.squares[0])


def _cholesky(scatter: Doubles, least: float) -> tuple[Doubles, NDArray[np.intp]]:
    """R and an order of the columns in which R'R is the scatter.

    R ends when no column has more than the share `least` of its variance left to explain.
    """
    norms = np.sqrt(scatter.diagonal().clip(0))
    norms[norms == 0] = 1
    upper, pivots, rank, _ = lapack.dpstrf(scatter / norms / norms[:, None], tol=least)
    order = pivots.astype(np.intp) - 1
    return np.triu(upper[:rank]) * norms[order], order


def _factor(
    scatter: Doubles, rows: Reals, origin: Doubles, shift: Doubles, selector: Doubles
) -> Doubles:
    """A square F with F'F = `scatter`, whose columns are those of the rows times `selector`."""
    upper, order = _cholesky(scatter, _COLLINEAR)
    rank, factor = len(upper), np.zeros_like(scatter)
    factor[:rank, order] = upper
    if rank < len(scatter):
        # Squaring drowned what the other columns leave of these, so sum those residuals themselves.
        strong, weak = order[:rank], order[rank:]
        slopes = linalg.solve_triangular(upper[:, :rank], upper[:, rank:])
        weights = selector[:, weak] - selector[:, strong] @ slopes
        offset, products = shift @ weights, np.zeros((len(weak), len(weak)))
        leaks = np.zeros_like(weights)
        for _, centred in centred_blocks(rows, origin):
            residuals = centred @ weights - offset
            products += residuals.T @ residuals
            leaks += centred.T @ residuals
        # The slopes' own rounding left a little of the strong columns in the residuals.
        missed = linalg.solve_triangular(upper[:, :rank], selector[:, strong].T @ leaks, trans="T")
        factor[:rank, weak] += missed
        lower, within = _cholesky(products - missed.T @ missed, _ROUNDING)
        factor[rank : rank + len(lower), weak[within]] = lower
    return factor


def _singular_axes(matrix: Doubles) -> Axes:
    """All axes of a square or wide matrix, each as exact as its own columns allow."""
    norms = np.linalg.norm(matrix, axis=0)
    if norms.max() < 1e5 * norms[norms > 0].min():
        _, values, directions = linalg.svd(matrix, full_matrices=False, check_finite=False)
        noise = np.full(len(values), np.linalg.norm(norms))
    else:
        # Jacobi's method is slower, but blind to scale. joba=2 pivots on both rows and columns.
        is_wide = len(matrix) < len(norms)
        values, left, right, work, _, failed = lapack.dgejsv(
            matrix.T if is_wide else matrix, joba=2
        )
        if failed:
            raise linalg.LinAlgError("the SVD did not converge: try standardize=True")
        values, directions = values * (work[0] / work[1]), (left if is_wide else right).T
        noise = np.abs(directions) @ norms
    squares = np.where(values > _ROUNDING * noise, values, 0) ** 2
    order = np.argsort(-squares, kind="stable")
    return Axes(directions[order], squares[order], 0.0)


def _with_constants(axes: Axes, varying: NDArray[np.intp], width: int, wanted: float) -> Axes:
    """Among all the columns again. Each constant one is an axis of its own, if more are wanted."""
    found = len(axes.squares)
    missing = max(int(wanted) - found, 0)
    directions = np.zeros((found + missing, width))
    directions[:found, varying] = axes.directions
    directions[found + np.arange(missing), np.delete(np.arange(width), varying)[:missing]] = 1
    return Axes(directions, np.pad(axes.squares, (0, missing)), axes.rest)
