from typing import Any

import numpy as np
from numpy.typing import NDArray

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
from .tree_protocol import Forest, GrowthRule, Nodes

_Arrays = tuple[NDArray[np.int64], Indices, Reals, int]

class InstructionSet:
    @property
    def name(self) -> str: ...

def usable_instruction_sets() -> list[InstructionSet]: ...
def transpose(rows: Rows, job: Job, /) -> _Arrays: ...
def gather_rows(
    first: Rows, moves: Indices | None, second: Rows, sources: Indices, job: Job, /
) -> _Arrays: ...
def is_canonical(rows: Rows, job: Job, /) -> bool: ...
def entries_in(rows: Rows, is_wanted: NDArray[np.bool_], job: Job, /) -> NDArray[np.int64]: ...
def column_squares(rows: Rows, job: Job, /) -> Doubles: ...
def top_similarities(
    isa: InstructionSet, rows: Rows, rule: SimilarityRule, job: Job, /
) -> _Arrays: ...
def top_similarities_to(
    isa: InstructionSet,
    queries: Rows,
    selves: Indices,
    columns: Rows,
    squares: Reals,
    rule: SimilarityRule,
    job: Job,
    /,
) -> _Arrays: ...
def ranker(isa: InstructionSet, sources: Rows, job: Job, /) -> Ranker: ...
def neighbour_sums(
    similarity: Rows,
    ratings: Rows,
    offsets: Doubles,
    targets: Indices,
    others: Indices,
    limit: int,
    job: Job,
    /,
) -> tuple[Doubles, Doubles]: ...
def scan(
    isa: InstructionSet, rows: Reals, metric: Minkowski, screened: bool, job: Job, /
) -> Searcher: ...
def tree(isa: InstructionSet, rows: Reals, metric: Minkowski, job: Job, /) -> Tree: ...
def pairwise_distances(
    isa: InstructionSet,
    rows: Reals,
    others: Reals,
    metric: Minkowski,
    squared: bool,
    careful: bool,
    job: Job,
    /,
) -> Reals: ...
def assign_to_centres(
    isa: InstructionSet, rows: Reals, weights: Doubles, centres: Reals, job: Job, /
) -> tuple[Indices, Reals, Doubles]: ...

class SortedColumns:
    def grow(
        self,
        isa: InstructionSet,
        targets: Doubles,
        weights: Doubles,
        rule: GrowthRule,
        seed: int,
        job: Job,
        /,
    ) -> tuple[NDArray[Any], ...]: ...

def sort_columns(rows: Reals, nominal: NDArray[np.bool_], job: Job, /) -> SortedColumns: ...
def forest(trees: tuple[Nodes, ...], /) -> Forest: ...
def network_outputs(isa: InstructionSet, network: Network, rows: Reals, job: Job, /) -> Reals: ...
def mean_loss(isa: InstructionSet, network: Network, examples: Examples, job: Job, /) -> float: ...
def train_epoch(
    isa: InstructionSet, network: Network, examples: Examples, optimiser: Optimiser, job: Job, /
) -> tuple[float, float]: ...
def column_sums(
    isa: InstructionSet, rows: Reals, origin: Doubles, weights: Doubles, job: Job, /
) -> Doubles: ...
def largest(isa: InstructionSet, values: Reals, job: Job, /) -> float: ...
def cross_products(
    isa: InstructionSet,
    rows: Reals,
    origin: Doubles,
    weights: Doubles | None,
    series: Doubles,
    rough: bool,
    job: Job,
    /,
) -> Doubles: ...
def project(
    isa: InstructionSet, rows: Reals, origin: Doubles, coefficients: Doubles, job: Job, /
) -> Doubles: ...
def rescale(
    isa: InstructionSet, rows: Reals, steps: Doubles, low: float, results: Reals, job: Job, /
) -> None: ...
def kernel_sums(
    isa: InstructionSet,
    function: KernelFunction,
    rows: Reals,
    centres: Reals,
    factors: Doubles,
    job: Job,
    /,
) -> Doubles: ...
def optimise_multipliers(
    isa: InstructionSet,
    function: KernelFunction,
    rows: Reals,
    state: Doubles,
    tolerance: float,
    steps: int,
    job: Job,
    /,
) -> int: ...
def stack_columns(columns: list[Reals], job: Job, /) -> Reals: ...
def itemsets(
    isa: InstructionSet, baskets: Rows, holders: Rows, rule: MiningRule, job: Job, /
) -> Indices | None: ...
