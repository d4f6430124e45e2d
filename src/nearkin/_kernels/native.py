"""The kernels of the C++ extension, bound to one instruction set."""

import numpy as np
from numpy.typing import NDArray

from . import _core
from .basket_protocol import MiningRule
from .margin_protocol import KernelFunction
from .network_protocol import Examples, Network, Optimiser
from .protocol import (
    Doubles,
    Indices,
    Job,
    Minkowski,
    Ranker,
    Reals,
    Rows,
    Searcher,
    SimilarityRule,
    Tree,
)
from .tree_protocol import Forest, Grower, GrowthRule, Nodes

# Those that this CPU can run, the widest last.
INSTRUCTION_SETS = {isa.name: isa for isa in _core.usable_instruction_sets()}


class NativeKernels:
    backend = "native"

    def __init__(self, isa: str | None = None) -> None:
        self.isa = isa or list(INSTRUCTION_SETS)[-1]
        if self.isa not in INSTRUCTION_SETS:
            usable = ", ".join(INSTRUCTION_SETS)
            raise ValueError(f"NEARKIN_ISA is {isa!r}, but this CPU runs only: {usable}")
        self._isa = INSTRUCTION_SETS[self.isa]

    def transpose(self, rows: Rows, job: Job) -> Rows:
        return Rows(*_core.transpose(rows, job))

    def gather_rows(
        self, first: Rows, moves: Indices | None, second: Rows, sources: Indices, job: Job
    ) -> Rows:
        return Rows(*_core.gather_rows(first, moves, second, sources, job))

    is_canonical = staticmethod(_core.is_canonical)
    entries_in = staticmethod(_core.entries_in)
    column_squares = staticmethod(_core.column_squares)

    def top_similarities(self, rows: Rows, rule: SimilarityRule, job: Job) -> Rows:
        return Rows(*_core.top_similarities(self._isa, rows, rule, job))

    def top_similarities_to(
        self,
        queries: Rows,
        selves: Indices,
        columns: Rows,
        squares: Reals,
        rule: SimilarityRule,
        job: Job,
    ) -> Rows:
        return Rows(
            *_core.top_similarities_to(self._isa, queries, selves, columns, squares, rule, job)
        )

    def ranker(self, sources: Rows, job: Job) -> Ranker:
        return _core.ranker(self._isa, sources, job)

    neighbour_sums = staticmethod(_core.neighbour_sums)

    def scan(self, rows: Reals, metric: Minkowski, screened: bool, job: Job) -> Searcher:
        return _core.scan(self._isa, rows, metric, screened, job)

    def tree(self, rows: Reals, metric: Minkowski, job: Job) -> Tree:
        return _core.tree(self._isa, rows, metric, job)

    def pairwise_distances(
        self, rows: Reals, others: Reals, metric: Minkowski, squared: bool, careful: bool, job: Job
    ) -> Reals:
        return _core.pairwise_distances(self._isa, rows, others, metric, squared, careful, job)

    def assign_to_centres(
        self, rows: Reals, weights: Doubles, centres: Reals, job: Job
    ) -> tuple[Indices, Reals, Doubles]:
        return _core.assign_to_centres(self._isa, rows, weights, centres, job)

    def grower(self, rows: Reals, nominal: NDArray[np.bool_], job: Job) -> Grower:
        return _Grower(_core.sort_columns(rows, nominal, job), self._isa)

    def forest(self, trees: list[Nodes]) -> Forest:
        return _core.forest(tuple(trees))

    def network_outputs(self, network: Network, rows: Reals, job: Job) -> Reals:
        return _core.network_outputs(self._isa, network, rows, job)

    def mean_loss(self, network: Network, examples: Examples, job: Job) -> float:
        return _core.mean_loss(self._isa, network, examples, job)

    def train_epoch(
        self, network: Network, examples: Examples, optimiser: Optimiser, job: Job
    ) -> tuple[float, float]:
        return _core.train_epoch(self._isa, network, examples, optimiser, job)

    def column_sums(self, rows: Reals, origin: Doubles, weights: Doubles, job: Job) -> Doubles:
        return _core.column_sums(self._isa, rows, origin, weights, job)

    stack_columns = staticmethod(_core.stack_columns)

    def largest(self, values: Reals, job: Job) -> float:
        return _core.largest(self._isa, values, job)

    def cross_products(
        self,
        rows: Reals,
        origin: Doubles,
        weights: Doubles | None,
        series: Doubles,
        rough: bool,
        job: Job,
    ) -> Doubles:
        return _core.cross_products(self._isa, rows, origin, weights, series, rough, job)

    def project(self, rows: Reals, origin: Doubles, coefficients: Doubles, job: Job) -> Doubles:
        return _core.project(self._isa, rows, origin, coefficients, job)

    def rescale(self, rows: Reals, steps: Doubles, low: float, results: Reals, job: Job) -> None:
        _core.rescale(self._isa, rows, steps, low, results, job)

    def kernel_sums(
        self, function: KernelFunction, rows: Reals, centres: Reals, factors: Doubles, job: Job
    ) -> Doubles:
        return _core.kernel_sums(self._isa, function, rows, centres, factors, job)

    def optimise_multipliers(
        self,
        function: KernelFunction,
        rows: Reals,
        state: Doubles,
        tolerance: float,
        steps: int,
        job: Job,
    ) -> int:
        return _core.optimise_multipliers(self._isa, function, rows, state, tolerance, steps, job)

    def itemsets(self, baskets: Rows, holders: Rows, rule: MiningRule, job: Job) -> Indices | None:
        return _core.itemsets(self._isa, baskets, holders, rule, job)


class _Grower:
    def __init__(self, columns: _core.SortedColumns, isa: _core.InstructionSet) -> None:
        self._columns, self._isa = columns, isa

    def grow(
        self, targets: Doubles, weights: Doubles, rule: GrowthRule, seed: int, job: Job
    ) -> Nodes:
        return Nodes(*self._columns.grow(self._isa, targets, weights, rule, seed, job))
