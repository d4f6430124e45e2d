"""A network's weights: one flat array for the kernels, seen as matrices by everyone else."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .._base import checks
from .._kernels.network_protocol import PADDING, SIGMOID, Network
from .._kernels.protocol import Doubles, Indices, Reals
from .scaling import Change

_LARGEST_WEIGHT = 4.0  # that a change of scale may bring about


def as_sizes(hidden_layer_sizes: Any) -> list[int]:
    is_several = isinstance(hidden_layer_sizes, Iterable) and not isinstance(
        hidden_layer_sizes, str
    )
    sizes = hidden_layer_sizes if is_several else [hidden_layer_sizes]
    return [checks.whole_number("each of hidden_layer_sizes", size) for size in sizes]


def as_widths(inputs: int, hidden: Sequence[int], outputs: int) -> Indices:
    widths = [inputs, *hidden, outputs]
    # The weights, two moments and a gradient, each with a working copy, and 256 rows of signals.
    size = 8 * (8 * parameter_count(widths) + 512 * sum(widths))
    checks.fits_in_memory(size, "a network of this size", "reduce hidden_layer_sizes")
    return np.array(widths, np.int32)


def parameter_count(widths: Sequence[int]) -> int:
    return sum((inputs + 1) * units for inputs, units in pairwise(widths)) + PADDING


def as_layers(parameters: Reals, widths: Indices) -> list[Reals]:
    """Views: each layer's biases, and below them a row for each of its inputs."""
    layers, start = [], 0
    for inputs, units in pairwise(widths.tolist()):
        layers.append(parameters[start : start + (inputs + 1) * units].reshape(-1, units))
        start += layers[-1].size
    return layers


def drawn_parameters(widths: Indices, activation: int, rng: np.random.Generator) -> Doubles:
    """Glorot's uniform start, with scikit-learn's bounds."""
    parameters = np.zeros(parameter_count(widths.tolist()))
    for layer in as_layers(parameters, widths):
        bound = np.sqrt((2 if activation == SIGMOID else 6) / (sum(layer.shape) - 1))
        layer[:] = rng.uniform(-bound, bound, layer.shape)
    return parameters


def add_class_odds(network: Network, classes: Doubles, weights: Doubles) -> None:
    """Start the outputs at the classes' shares: epochs would be spent on learning them."""
    biases = as_layers(network.parameters, network.widths)[-1][0]
    logs = np.log1p(np.bincount(classes.astype(np.intp), weights, max(len(biases), 2)))
    biases += logs[1] - logs[0] if len(biases) == 1 else logs - logs.max()


def keep_answers(network: Network, inputs: Change, targets: Change) -> None:
    """Undo, in the first and last layers, a change in how inputs and targets are scaled."""
    every = as_layers(network.parameters, network.widths)
    first, last = every[0], every[-1]
    # What was learnt within a tiny spread would be wild, and slow to unlearn, across a wide one.
    largest = np.abs(first[1:]).max(axis=1).clip(1e-30, _LARGEST_WEIGHT)
    factor = np.minimum(inputs.factor, _LARGEST_WEIGHT / largest)
    first[0] += (inputs.shift * factor / inputs.factor) @ first[1:]
    first[1:] *= np.where(inputs.starts_to_vary, 0, factor)[:, None]  # untrained weights are noise
    last[0] -= targets.shift
    last /= targets.factor


def given_parameters(widths: Indices, initial_weights: Any) -> Doubles:
    parameters = np.zeros(parameter_count(widths.tolist()))
    layers = as_layers(parameters, widths)
    wanted = [[layer[1:].shape for layer in layers], [layer[0].shape for layer in layers]]
    problem = ValueError(
        f"initial_weights must be (coefs, intercepts): finite numbers in the shapes {wanted[0]} "
        f"and {wanted[1]}"
    )
    try:
        given = [[np.asarray(array, np.float64) for array in part] for part in initial_weights]
    except (TypeError, ValueError):
        raise problem from None
    if [[array.shape for array in part] for part in given] != wanted:
        raise problem
    for layer, coefs, intercepts in zip(layers, *given, strict=True):
        layer[0], layer[1:] = intercepts, coefs
    if not np.isfinite(parameters).all():
        raise problem
    return parameters
