"""The kernels in Numba: the plain algorithms, which also serve as their specification."""

from . import (
    baskets,
    distances,
    forest,
    margins,
    neighbours,
    networks,
    scoring,
    similarity,
    sparse,
    statistics,
    trees,
)


class NumbaKernels:
    backend = "numba"
    isa = "host"  # Numba compiles for the CPU that it runs on

    is_canonical = staticmethod(sparse.is_canonical)
    transpose = staticmethod(sparse.transpose)
    gather_rows = staticmethod(sparse.gather_rows)
    entries_in = staticmethod(sparse.entries_in)
    column_squares = staticmethod(sparse.column_squares)
    top_similarities = staticmethod(similarity.top_similarities)
    top_similarities_to = staticmethod(similarity.top_similarities_to)
    ranker = staticmethod(scoring.ListRanker)
    neighbour_sums = staticmethod(scoring.neighbour_sums)
    scan = staticmethod(neighbours.Scan)
    tree = staticmethod(neighbours.Tree)
    pairwise_distances = staticmethod(distances.pairwise_distances)
    assign_to_centres = staticmethod(distances.assign_to_centres)
    grower = staticmethod(trees.Grower)
    forest = staticmethod(forest.Forest)
    network_outputs = staticmethod(networks.network_outputs)
    mean_loss = staticmethod(networks.mean_loss)
    train_epoch = staticmethod(networks.train_epoch)
    column_sums = staticmethod(statistics.column_sums)
    largest = staticmethod(statistics.largest)
    cross_products = staticmethod(statistics.cross_products)
    project = staticmethod(statistics.project)
    kernel_sums = staticmethod(margins.kernel_sums)
    optimise_multipliers = staticmethod(margins.optimise_multipliers)
    rescale = staticmethod(statistics.rescale)
    stack_columns = staticmethod(statistics.stack_columns)
    itemsets = staticmethod(baskets.itemsets)
