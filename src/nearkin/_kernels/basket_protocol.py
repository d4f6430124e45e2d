"""What a back end must compute to mine baskets."""

from typing import NamedTuple, Protocol

from .protocol import Indices, Job, Rows


class MiningRule(NamedTuple):
    least_count: int
    max_length: int
    most_itemsets: int
    most_items: int  # of a frequent set, of any length; one with more has too many subsets


class BasketKernels(Protocol):
    def itemsets(self, baskets: Rows, holders: Rows, rule: MiningRule, job: Job) -> Indices | None:
        """The frequent itemsets in lexical order, or None if they are too many.

        Each is a row of its length, its last item and its count; its other items are those of the
        last shorter one. `holders` is the transpose of `baskets`, and every item is frequent.
        """
