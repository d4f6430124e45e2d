"""What the recommenders that keep a square matrix `similarity_` share."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from .._base.caching import cached_property
from .._base.storage import Arrays
from .._kernels import kernels
from .._kernels.protocol import Doubles, Indices, Job, Reals, Rows
from . import saving
from .base import Recommender


@dataclass(eq=False)
class SimilarityModel(Recommender):
    if TYPE_CHECKING:
        similarity_: ClassVar[sp.csr_array]
        damping: float = field(init=False)

    def _keeping(self, similarity: Rows) -> dict[str, Any]:
        """The fitted attributes of a model with these similarities."""
        return {"similarity_": _read_only(similarity.to_csr())}

    def _neighbours(self, place: int) -> tuple[Indices, Reals]:
        entries = slice(*self._similarity.starts[place : place + 2])
        return self._similarity.indices[entries], self._similarity.values[entries]

    @property
    def _most_neighbours(self) -> int | None:
        """How many a prediction may use."""
        return None

    def _mean_deviation(
        self,
        similarity: Rows,
        targets: Indices,
        ratings: Rows,
        others: Indices,
        neighbour_offsets: Doubles,
        other_offsets: Doubles,
        job: Job,
    ) -> Doubles:
        """How far, on a damped weighted average, each target's neighbours lie from the baseline.

        For items, the target is an item and the other a user; for users it is the reverse.
        """
        limit = min(int(self._most_neighbours or 2**31), 2**31)
        offsets = np.zeros_like(neighbour_offsets) if self._is_binary else neighbour_offsets
        sums, weights = kernels().neighbour_sums(
            similarity, ratings, offsets, targets, others, limit, job
        )
        if self._is_binary:  # every neighbour counts, as a 0 where its cell is absent
            asked = (targets >= 0) & (others >= 0)
            wanted, back = np.unique(targets, return_inverse=True)
            neighbours = similarity.to_csr()[wanted]
            sums -= (neighbours @ neighbour_offsets[:-1])[back] * asked
            weights = (neighbours @ np.ones(similarity.columns))[back] * asked
        sums -= (self._baseline.mean + other_offsets[others]) * weights
        return np.divide(sums, weights + self.damping, out=np.zeros_like(sums), where=weights > 0)

    @cached_property
    def _similarity(self) -> Rows:
        return Rows.of(self.similarity_)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "similarity_" in state:
            _read_only(self.similarity_)

    def _to_saved(self) -> tuple[dict[str, Any], Arrays]:
        facts, arrays = super()._to_saved()
        return facts, {**arrays, **saving.matrix_to_arrays("similarity", self.similarity_)}

    @classmethod
    def _from_saved(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        model = super()._from_saved(facts, arrays)
        size = len(model._similar_index.ids)
        similarity = saving.matrix_from_arrays("similarity", arrays, (size, size))
        if similarity.dtype != model._dtype:
            raise ValueError("its similarities and its ratings differ in precision")
        vars(model)["similarity_"] = _read_only(similarity)
        return model


def _read_only(matrix: sp.csr_array) -> sp.csr_array:
    """Kernels read these arrays unchecked, so nobody may change them."""
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix
