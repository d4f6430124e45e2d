"""Kohonen's self-organising map, trained in batches."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._base import checks
from .._base.dense import as_matrix
from .._base.directions import oriented
from .._base.estimator import as_sample_weight
from .._base.inputs import NumericModel
from .._base.runtime import running
from .._base.seeds import as_random_state
from .._base.storage import Arrays
from .._kernels import kernels
from .._kernels.protocol import Doubles, Job, Reals
from ..neighbours.distances import pairwise_distances
from ..neighbours.kmeans import squarable_points
from ..neighbours.models import NearestNeighbors

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FAINTEST = 1e-200  # a unit that feels less of the rows' weight stays put: its sums could vanish


class SelfOrganizingMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NumericModel):  # type: ignore[misc]
    """A grid of units, laid through the rows so that similar rows land on nearby units.

    An epoch gives each row to its nearest unit, then moves each unit to the mean of all rows,
    weighted by exp(-d^2 / (2 radius^2)), where d is the distance on the grid to the row's unit.

    Args:
        shape: The grid's rows and columns. Units are numbered row by row.
        init: "pca" for the principal plane, "random" rows, or weights like `weights_`.
        max_iter: The epochs, all of which are run.
        radius: That of the first epoch, in steps of the grid; None is half the longer side.
        final_radius: That of the last. Between them it shrinks by a constant factor.
        random_state: Seeds a random start.
        nominal: Numeric columns that hold codes of categories.
        n_jobs: Threads. No result depends on it.

    Attributes:
        weights_: The units' points, by grid row, grid column and input.
        labels_, hits_: Each row's nearest unit, and a grid of the weight of each unit's rows.
        quantization_error_, topographic_error_: As the methods give them, on the fitted rows.
    """

    weights_: Reals
    labels_: NDArray[np.intp]
    hits_: Doubles

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        *,
        init: Any = "pca",
        max_iter: int = 30,
        radius: float | None = None,
        final_radius: float = 0.7,
        random_state: Any = None,
        nominal: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.shape = shape
        self.init = init
        self.max_iter = max_iter
        self.radius = radius
        self.final_radius = final_radius
        self.random_state = random_state
        self.nominal = nominal
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        shape = _as_shape(self.shape)
        radii = self._radii(shape)
        with self._fitting(X) as (draft, table), running("Mapping", self.n_jobs) as job:
            rows = squarable_points(draft._learn_inputs(table))
            weights = as_sample_weight(sample_weight, len(rows))
            shares, units = _shares(weights), shape[0] * shape[1]
            size = 8 * (4 * units * (rows.shape[1] + 1) + max(shape) ** 2)
            checks.fits_in_memory(size, f"a map of {units:,} units", "choose a smaller shape")
            grid = self._start(rows, shares, shape)
            for done, radius in enumerate(radii, 1):
                _epoch(rows, shares, grid, radius, Job(job.threads))
                if job.report:
                    job.report(done / len(radii))
            draft.weights_, draft.n_iter_ = grid, len(radii)
            distances, nearest = draft._nearest(rows, 2)
            draft.labels_ = nearest[:, 0].copy()
            draft.hits_ = np.bincount(draft.labels_, weights, units).astype(float).reshape(shape)
            draft.quantization_error_ = _mean(distances[:, 0], shares)
            draft.topographic_error_ = _mean(draft._are_apart(nearest), shares)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[np.intp]:
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> NDArray[np.intp]:
        """Each row's nearest unit; a tie goes to the lower."""
        return self._nearest(self._encode(X), 1)[1][:, 0]

    def positions(self, X: Any = None) -> NDArray[np.intp]:
        """The grid row and column of each row's nearest unit; without `X`, of each fitted row's."""
        return np.column_stack(np.divmod(self._labels(X), self.weights_.shape[1]))

    def transform(self, X: Any) -> Reals:
        """Each row's distance from each unit."""
        return pairwise_distances(self._encode(X), self._points, n_jobs=self.n_jobs)

    def quantization_error(self, X: Any, sample_weight: Any = None) -> float:
        """The mean distance of the rows from their nearest units."""
        distances = self._nearest(self._encode(X), 1)[0][:, 0]
        return _mean(distances, _shares(as_sample_weight(sample_weight, len(distances))))

    def topographic_error(self, X: Any, sample_weight: Any = None) -> float:
        """The share of rows whose two nearest units touch at neither a side nor a corner."""
        apart = self._are_apart(self._nearest(self._encode(X), 2)[1])
        return _mean(apart, _shares(as_sample_weight(sample_weight, len(apart))))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The quantisation error, negated."""
        return -self.quantization_error(X, sample_weight)

    @property
    def u_matrix_(self) -> Doubles:
        """Each unit's mean distance from the units that share a side with it."""
        self._check_fitted()
        grid = self.weights_.astype(np.float64)
        sides = np.full((4, *grid.shape[:2]), np.nan)
        sides[0, 1:] = sides[1, :-1] = np.linalg.norm(np.diff(grid, axis=0), axis=2)
        sides[2, :, 1:] = sides[3, :, :-1] = np.linalg.norm(np.diff(grid, axis=1), axis=2)
        means: Doubles = np.nanmean(sides, axis=0)
        return means

    def plot(
        self,
        X: Any = None,
        labels: Any = None,
        *,
        plane: str | int | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The U-matrix or, with an input's name or place as `plane`, that input's weights.

        Dots show where the rows of `X` land, or else the fitted rows. With `labels`, one for each
        of those rows, a unit shows its commonest label.
        """
        from .som_drawing import draw_map

        units = self._labels(X)
        shades: Reals
        if plane is None:
            shades, meaning = self.u_matrix_, "distance to neighbouring units"
        else:
            names = self.input_names_
            if plane not in names and plane not in range(len(names)):
                raise ValueError(f"plane must be one of {names} or its place, not {plane!r}")
            place = names.index(plane) if isinstance(plane, str) else int(plane)
            shades, meaning = self.weights_[:, :, place], names[place]
        hits = self.hits_.ravel() if X is None else np.bincount(units, minlength=shades.size)
        return draw_map(ax, shades, meaning, hits, units, labels)

    def _radii(self, shape: tuple[int, int]) -> Doubles:
        epochs, last = checks.whole_number("max_iter", self.max_iter), self.final_radius
        checks.positive("final_radius", last)
        first = max(max(shape) / 2, last) if self.radius is None else self.radius
        if checks.finite_number("radius", first) < last:
            raise ValueError(f"radius is {first}, but must be at least final_radius, {last}")
        return np.geomspace(float(first), float(last), epochs)

    def _start(self, rows: Reals, shares: Doubles, shape: tuple[int, int]) -> Reals:
        wanted = (*shape, rows.shape[1])
        if not isinstance(self.init, str):
            if (given := np.asarray(self.init)).shape != wanted:
                raise ValueError(f"init must have the shape {wanted}, not {given.shape}")
            points = as_matrix(given.reshape(-1, wanted[2]), "init").values
            return points.astype(rows.dtype).reshape(wanted)
        checks.one_of("init", self.init, ("pca", "random"))
        if self.init == "pca":
            return _principal_plane(rows, shares, shape)
        too_few = np.count_nonzero(shares) < shape[0] * shape[1]
        drawn = as_random_state(self.random_state).choice(len(rows), shape, bool(too_few), shares)
        grid: Reals = rows[drawn]
        return grid

    def _labels(self, X: Any) -> NDArray[np.intp]:
        self._check_fitted()
        return self.labels_ if X is None else self.predict(X)

    def _nearest(self, rows: Reals, k: int) -> tuple[Reals, NDArray[np.intp]]:
        search = NearestNeighbors(n_neighbors=k, algorithm="plain", n_jobs=self.n_jobs)
        distances, units = search.fit(self._points).kneighbors(rows)
        return distances, units

    def _are_apart(self, pairs: NDArray[np.intp]) -> NDArray[np.bool_]:
        down, across = np.divmod(pairs.T, self.weights_.shape[1])
        apart: NDArray[np.bool_] = (abs(down[0] - down[1]) > 1) | (abs(across[0] - across[1]) > 1)
        return apart

    @property
    def _points(self) -> Reals:
        return self.weights_.reshape(-1, self.weights_.shape[2])

    @property
    def _n_features_out(self) -> int:
        return len(self._points)

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        self.shape = _as_shape(self.shape)  # JSON has no tuples
        if self.weights_.shape != (*_as_shape(self.hits_.shape), len(self._inputs.sources)):
            raise ValueError("its weights do not fit its grid and columns")
        as_matrix(self._points, "its weights")
        if self.labels_.ndim != 1 or not np.isin(self.labels_, range(self.hits_.size)).all():
            raise ValueError("its labels are not units of its grid")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _as_shape(shape: Any) -> tuple[int, int]:
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be the grid's rows and columns, like (8, 12), not {shape!r}")
    height, width = (checks.whole_number("each side of shape", side) for side in shape)
    if height * width < 2:
        raise ValueError(f"shape must give two units or more, not {shape!r}")
    return height, width


def _shares(weights: Doubles) -> Doubles:
    shares: Doubles = weights / weights.max()  # so that their sum cannot overflow
    return shares / float(shares.sum())


def _mean(values: NDArray[Any], shares: Doubles) -> float:
    return float(np.average(values, weights=shares))


def _principal_plane(rows: Reals, shares: Doubles, shape: tuple[int, int]) -> Reals:
    """A grid that reaches a standard deviation each way, its longer side on the first component."""
    from scipy import linalg

    mean, inputs = np.einsum("i,ij->j", shares, rows), rows.shape[1]
    centred = rows - mean.astype(rows.dtype)
    centred *= np.sqrt(shares).astype(rows.dtype)[:, None]
    if len(rows) < inputs:
        directions = linalg.svd(centred, full_matrices=False)[2][:2]
    else:
        last_two = max(inputs - 2, 0), inputs - 1
        directions = linalg.eigh(centred.T @ centred, subset_by_index=last_two)[1].T[::-1]
    reach = np.zeros((2, inputs))
    for side, direction in zip(np.argsort(np.negative(shape)), oriented(directions), strict=False):
        reach[side] = direction * np.linalg.norm(centred @ direction)
    down, across = (np.linspace(-1, 1, side) * (side > 1) for side in shape)
    grid: Reals = mean + down[:, None, None] * reach[0] + across[:, None] * reach[1]
    return grid.astype(rows.dtype)


def _epoch(rows: Reals, shares: Doubles, grid: Reals, radius: float, job: Job) -> None:
    """Move the units of `grid`, in place."""
    height, width, inputs = grid.shape
    totals = kernels().assign_to_centres(rows, shares, grid.reshape(-1, inputs), job)[2]
    # A Gaussian over the grid is one down it times one across it, so no units x units table is due.
    down, across = (_gaussian(side, radius) for side in (height, width))
    totals = across @ (down @ totals.reshape(height, -1)).reshape(height, width, -1)
    sums, felt = totals[..., :-1], totals[..., -1:]
    np.divide(sums, felt, out=grid, where=felt > _FAINTEST)


def _gaussian(side: int, radius: float) -> Doubles:
    steps = np.subtract.outer(np.arange(side), np.arange(side))
    with np.errstate(over="ignore", under="ignore"):
        bell: Doubles = np.exp(-0.5 * np.square(steps / radius))
    return bell
