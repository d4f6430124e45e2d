import numpy as np
from numpy.typing import NDArray

from .protocol import Doubles, Indices, Job, Ranker, Reals, Rows, SimilarityRule

_Arrays = tuple[NDArray[np.int64], Indices, Reals, int]

class InstructionSet:
    @property
    def name(self) -> str: ...

def usable_instruction_sets() -> list[InstructionSet]: ...
def transpose(rows: Rows, job: Job, /) -> _Arrays: ...
def top_similarities(
    isa: InstructionSet, rows: Rows, rule: SimilarityRule, job: Job, /
) -> _Arrays: ...
def top_similarities_to(
    isa: InstructionSet,
    queries: Rows,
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
