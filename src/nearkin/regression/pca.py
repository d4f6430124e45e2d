"""Principal component analysis."""

import numbers
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._base import checks
from .._base.dense import as_matrix, as_table, refuse_overflow
from .._base.inputs import NumericModel
from .._base.runtime import running
from .._base.storage import Arrays
from .._kernels.blas import one_blas_thread
from .._kernels.protocol import Doubles, Reals
from .pca_spectrum import centred_blocks, principal_axes

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NumericModel):  # type: ignore[misc]
    """Uncorrelated combinations of the columns, each with the most variance that is left.

    Args:
        n_components: How many to keep, or a share between 0 and 1: the fewest that explain more
            than that of the variance. None keeps all.
        standardize: Divide each column by its standard deviation, so that units do not matter.
        whiten: Give the scores of each component the variance 1.
        nominal: Numeric columns that hold codes of categories.
        n_jobs: Threads for the pass over the rows. No result depends on it.

    Attributes:
        components_: A unit vector over `input_names_` for each; its largest weight is positive.
        explained_variance_, explained_variance_ratio_: Each one's variance, and share of the total.
        singular_values_: The norm of each one's scores, before whitening.
        mean_, scale_: What is subtracted from each input, and what it is then divided by.
        noise_variance_: The mean variance of the components that were not kept.
    """

    components_: Doubles
    explained_variance_: Doubles
    explained_variance_ratio_: Doubles
    singular_values_: Doubles
    mean_: Doubles
    scale_: Doubles
    n_components_: int

    def __init__(
        self,
        n_components: float | None = None,
        *,
        standardize: bool = False,
        whiten: bool = False,
        nominal: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.whiten = whiten
        self.nominal = nominal
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Reals:
        return self._scores(self._fit(X))

    def transform(self, X: Any) -> Reals:
        """Each row's score on each component."""
        return self._scores(self._encode(X))

    def inverse_transform(self, X: Any) -> Reals:
        """The points with these scores, in the units and the order of `input_names_`."""
        self._check_fitted()
        scores = as_matrix(as_table(X)).values
        if scores.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {scores.shape[1]} columns, but must have a score for each of the "
                f"{self.n_components_} components"
            )
        checks.rows_fit_in_memory(len(scores), len(self.mean_), "inputs")
        steps = self.components_ * self.scale_ * self._score_units[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            points: Reals = scores @ steps.astype(scores.dtype)
            points += self.mean_
        refuse_overflow(points, "the inputs")
        return points

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """PC1, PC2, ..."""
        count = len(super().get_feature_names_out(input_features))  # which checks the names given
        return np.array([f"PC{number + 1}" for number in range(count)], object)

    @property
    def loadings_(self) -> "pd.DataFrame":
        """The weight of each input, as a row, in each component."""
        import pandas as pd

        inputs = self.input_names_
        return pd.DataFrame(self.components_.T, inputs, self.get_feature_names_out(), copy=True)

    @property
    def variance_table_(self) -> "pd.DataFrame":
        """Each component's variance, standard deviation, share and cumulative share."""
        import pandas as pd

        names = self.get_feature_names_out()
        columns = {
            "variance": self.explained_variance_,
            "std_dev": np.sqrt(self.explained_variance_),
            "share": self.explained_variance_ratio_,
            "cumulative_share": self.explained_variance_ratio_.cumsum(),
        }
        return pd.DataFrame(columns, names)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """The scree plot: each component's share of the variance, and their running total."""
        from .pca_drawing import draw_scree

        self._check_fitted()
        return draw_scree(ax, self.explained_variance_ratio_)

    def biplot(
        self,
        X: Any,
        labels: Any = None,
        *,
        components: tuple[int, int] = (1, 2),
        arrows: int = 12,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The rows' scores on two components, and the inputs' loadings as arrows.

        Args:
            X: The rows to show.
            labels: One for each row. Up to nine distinct ones colour the dots; more are written.
            components: Those across and up, counted from 1.
            arrows: The most to draw; the longest are chosen, down to a tenth of the first.
            ax: The axes to draw on, or None for a new figure.
        """
        from .pca_drawing import draw_biplot

        rows = self._encode(X)
        if np.shape(components) != (2,) or components[0] == components[1]:
            raise ValueError(f"components must be two that differ, like (1, 2), not {components!r}")
        pair = [checks.whole_number("each of components", number) - 1 for number in components]
        if max(pair) >= self.n_components_:
            raise ValueError(
                f"the biplot needs PC{max(pair) + 1}, but the fit kept {self.n_components_}: "
                "raise n_components"
            )
        if labels is not None and np.shape(labels) != (len(rows),):
            raise ValueError(f"labels has the shape {np.shape(labels)}, but X has {len(rows)} rows")
        loadings = self.loadings_.iloc[:, pair]
        lengths = np.linalg.norm(loadings, axis=1)
        longest = np.argsort(-lengths, kind="stable")[: checks.whole_number("arrows", arrows, 0)]
        shown = loadings.iloc[longest[lengths[longest] > lengths.max() / 10]]
        shares = self.explained_variance_ratio_[pair]
        return draw_biplot(ax, self._scores(rows, pair), shares, shown, labels)

    def _fit(self, X: Any) -> Reals:
        """Gives the encoded rows, so that `fit_transform` reads the table once."""
        checks.true_or_false("standardize", self.standardize)
        checks.true_or_false("whiten", self.whiten)
        with (
            self._fitting(X) as (draft, table),
            one_blas_thread(min(table.shape)),
            running("Finding components", self.n_jobs) as job,
        ):
            rows = draft._learn_inputs(table, any_order=True)
            if len(rows) < 2:
                raise ValueError("X has 1 sample, and a variance needs at least 2")
            most, freedom = min(rows.shape), len(rows) - 1
            wanted = _count_or_share(self.n_components, most)
            checks.fits_in_memory(
                32 * most * rows.shape[1], "the components", "leave out some columns"
            )
            draft.mean_, draft.scale_, (directions, squares, rest) = principal_axes(
                rows, wanted, self.standardize, draft._inputs.names, job
            )
            draft.components_ = np.ascontiguousarray(directions)
            draft.n_components_, draft.n_samples_ = len(squares), len(rows)
            draft.singular_values_ = np.sqrt(squares)
            draft.explained_variance_ = squares / freedom
            draft.explained_variance_ratio_ = squares / (squares.sum() + rest)
            draft.noise_variance_ = rest / freedom / max(most - len(squares), 1)
        return rows

    @np.errstate(over="ignore", invalid="ignore")
    def _scores(self, rows: Reals, chosen: slice | list[int] = slice(None)) -> Reals:
        units = self._score_units
        gains = np.divide(1, units, out=np.zeros_like(units), where=units > 0)
        weights = self.components_[chosen].T / self.scale_[:, None] * gains[chosen]
        # Near the ends of its range, float32 would overflow on the way to a score that it can hold.
        is_safe = 1e-25 < np.abs(weights).max() < 1e25 and np.abs(self.mean_).max() < 1e25
        origin = self.mean_.astype(rows.dtype if is_safe else np.float64)
        spreads = np.sqrt(self.explained_variance_[chosen]) * gains[chosen]
        if is_safe and (np.abs(self.mean_) @ np.abs(weights) < 4 * spreads).all():
            # So near 0, centring afterwards loses no digit.
            plain: Reals = rows @ weights.astype(rows.dtype)
            plain -= (self.mean_ @ weights).astype(rows.dtype)
            refuse_overflow(plain, "its scores")
            return plain
        offset = ((origin - self.mean_) @ weights).astype(origin.dtype)  # what rounding took
        weights = np.ascontiguousarray(weights, origin.dtype)
        scores: Reals = np.empty((len(rows), weights.shape[1]), rows.dtype)
        for block, centred in centred_blocks(rows, origin):
            np.matmul(centred, weights, out=scores[block])
            if origin.dtype == np.float32:
                scores[block] += offset
            refuse_overflow(scores[block], "its scores", block.start)
        return scores

    @property
    def _score_units(self) -> Doubles:
        """How far along each component a score of 1 lies."""
        return np.sqrt(self.explained_variance_) if self.whiten else np.ones(self.n_components_)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _restore(self, arrays: Arrays) -> None:
        super()._restore(arrays)
        count = checks.whole_number("its number of components", self.n_components_)
        width = len(self._inputs.sources)
        shapes = {
            "components_": (count, width),
            "mean_": (width,),
            "scale_": (width,),
            "explained_variance_": (count,),
            "explained_variance_ratio_": (count,),
            "singular_values_": (count,),
        }
        for name, shape in shapes.items():
            array = arrays[name]
            if array.shape != shape or array.dtype != np.float64 or not np.isfinite(array).all():
                raise ValueError(f"its {name} is not finite float64 of the shape {shape}")
        if self.scale_.min() <= 0 or self.explained_variance_.min() < 0:
            raise ValueError("its scales or variances are not positive")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _count_or_share(n_components: Any, most: int) -> float:
    if n_components is None:
        return most
    if isinstance(n_components, numbers.Integral):
        if checks.whole_number("n_components", n_components) > most:
            raise ValueError(
                f"n_components is {n_components}, but must be at most {most}, "
                "the lesser of X's numbers of rows and inputs"
            )
        return int(n_components)
    share = checks.finite_number("n_components", n_components)
    if not 0 < share < 1:
        raise ValueError(
            "n_components must be a whole number, a share between 0 and 1, or None for all, "
            f"not {n_components}"
        )
    return share
