"""Back-propagation, a batch at a time. The products, and so the threads, are BLAS's."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np

from ..blas import one_blas_thread
from ..network_protocol import (
    NUMBERS,
    PROBABILITIES,
    RELU,
    SIGMOID,
    SIGMOIDS,
    TANH,
    Examples,
    Network,
    Optimiser,
)
from ..protocol import Job, Reals
from .common import in_blocks, kernel, read_only, summing_kernel

_MOST_ROWS = 512  # in one pass; a larger batch adds up the gradients of several


def network_outputs(network: Network, rows: Reals, job: Job) -> Reals:
    network, rows = _frozen(network), read_only(rows)
    # Whole passes, since BLAS's rounding follows the shape of a product.
    results = np.empty((len(rows), network.widths[-1]), rows.dtype)

    def fill(begin: int, end: int) -> None:
        _fill_outputs(network, rows[begin:end], results[begin:end])

    # Several passes are shared among our threads, which BLAS's would only crowd.
    with one_blas_thread() if len(rows) > _MOST_ROWS else nullcontext():
        in_blocks(len(rows), job, fill, _MOST_ROWS)
    return results


def mean_loss(network: Network, examples: Examples, job: Job) -> float:
    network, examples = _frozen(network), _weighted(examples)
    losses = np.empty(len(examples.order))
    in_blocks(
        len(losses), job, lambda a, b: _fill_losses(network, examples, a, losses[a:b]), _MOST_ROWS
    )
    return float(losses.mean())


def train_epoch(
    network: Network, examples: Examples, optimiser: Optimiser, job: Job
) -> tuple[float, float]:
    parameters, network, examples = network.parameters, _frozen(network), _weighted(examples)
    size = len(examples.order)
    steps = -(-size // optimiser.batch)
    totals = np.zeros(2)
    in_blocks(  # on one thread, so in order
        steps,
        job._replace(threads=1),
        lambda a, b: _take_steps(network, parameters, examples, optimiser, a, b, totals),
    )
    return float(totals[0] / size), float(totals[1] / size)


def _frozen(network: Network) -> Network:
    return Network(*(read_only(f) if isinstance(f, np.ndarray) else f for f in network))  # type: ignore[arg-type]


def _weighted(examples: Examples) -> Examples:
    rows, targets, weights, order = examples
    weights = np.ones(len(rows), rows.dtype) if weights is None else weights
    return Examples(read_only(rows), read_only(targets), read_only(weights), read_only(order))


@kernel
def _layer(network: Network, flat: Reals, layer: int) -> Reals:
    """The biases, and a row for each input, of an array laid out as the parameters."""
    widths, start = network.widths, 0
    for earlier in range(layer):
        start += (widths[earlier] + 1) * widths[earlier + 1]
    rows, units = np.intp(widths[layer] + 1), np.intp(widths[layer + 1])
    return flat[start : start + rows * units].reshape((rows, units))


@kernel
def _sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x))


@kernel
def _tanh(x: float) -> float:
    """Plain arithmetic, good to four units in the last place: libm's tanh is not vectorised.

    Lambert's continued fraction gives tanh(x / 8) = p / q; then the angle is doubled three times.
    """
    y = (-20.0 if x < -20 else 20.0 if x > 20 else x) / 8  # NaN stays NaN
    s = y * y
    p = y + y * s * (17325 / 135135 + s * (378 / 135135 + s * (1 / 135135)))
    q = 1 + s * (62370 / 135135 + s * (3150 / 135135 + s * (28 / 135135)))
    t = p / q
    p, q = 2 * t, 1 + t * t
    p, q = 2 * p * q, p * p + q * q
    return 2 * p * q / (p * p + q * q)


@kernel
def _forward(network: Network, rows: Reals, picks: Any) -> list[Reals]:
    """The inputs of each layer, and then the last one's sums."""
    inputs = np.empty((len(picks), rows.shape[1]), rows.dtype)
    centre, scale = network.centre, network.scale
    for row, pick in enumerate(picks):
        given, scaled = rows[pick], inputs[row]
        for column in range(len(given)):
            scaled[column] = (given[column] - centre[column]) * scale[column]
    signals, last = [inputs], len(network.widths) - 2
    for layer in range(last + 1):
        weights = _layer(network, network.parameters, layer)
        sums = signals[layer] @ weights[1:]
        for row in range(len(sums)):
            for unit in range(sums.shape[1]):
                sums[row, unit] += weights[0, unit]
        if layer < last:
            _activate(network, sums.reshape(-1))
        signals.append(sums)
    return signals


@kernel
def _activate(network: Network, sums: Reals) -> None:
    if network.activation == RELU:
        for i in range(len(sums)):
            sums[i] = 0 if sums[i] < 0 else sums[i]
    elif network.activation == TANH:
        for i in range(len(sums)):
            sums[i] = _tanh(sums[i])
    elif network.activation == SIGMOID:
        for i in range(len(sums)):
            sums[i] = _sigmoid(network.steepness * sums[i])


@kernel
def _apply_slope(network: Network, outputs: Reals, errors: Reals) -> None:
    for i, y in enumerate(outputs):
        if network.activation == RELU:
            errors[i] = errors[i] if y > 0 else 0
        elif network.activation == TANH:
            errors[i] *= 1 - y * y
        elif network.activation == SIGMOID:
            errors[i] *= network.steepness * y * (1 - y)


@kernel
def _to_outputs(network: Network, sums: Reals) -> float:
    """Turns one row's sums into outputs. Returns a softmax's log of the sum of exponentials."""
    if network.output == NUMBERS:
        return 0.0
    if network.output == SIGMOIDS or len(sums) == 1:
        steepness = network.steepness if network.output == SIGMOIDS else 1.0
        for unit in range(len(sums)):
            sums[unit] = _sigmoid(steepness * sums[unit])
        return 0.0
    top, total = sums.max(), 0.0
    for unit in range(len(sums)):
        sums[unit] = math.exp(sums[unit] - top)
        total += sums[unit]
    sums /= total
    return float(top + math.log(total))


@kernel
def _to_errors(network: Network, sums: Reals, target: Reals, share: float) -> float:
    """Turns one row's sums into `share` of its loss's gradient, and returns the loss."""
    units, is_log_loss = len(sums), network.output == PROBABILITIES
    own = 0.0
    if is_log_loss:
        own = sums[int(target[0])] if units > 1 else sums[0] if target[0] else -sums[0]
    loss = _to_outputs(network, sums) - own
    if is_log_loss and units == 1:
        loss = math.log1p(math.exp(-abs(own))) + max(-own, 0.0)
    for unit, y in enumerate(sums):
        is_given = network.output == NUMBERS or units == 1
        error = y - (target[unit] if is_given else target[0] == unit)
        if not is_log_loss:
            loss += error * error / 2
        slope = network.steepness * y * (1 - y) if network.output == SIGMOIDS else 1.0
        sums[unit] = share * error * slope
    return loss


@kernel
def _fill_outputs(network: Network, rows: Reals, results: Reals) -> None:
    for first in range(0, len(rows), _MOST_ROWS):
        picks = np.arange(first, min(first + _MOST_ROWS, len(rows)))
        for row, sums in enumerate(_forward(network, rows, picks)[-1]):
            _to_outputs(network, sums)
            for unit, output in enumerate(sums):
                results[first + row, unit] = output


@kernel
def _pass(network: Network, examples: Any, first: int, losses: Reals, share: float) -> list[Reals]:
    """As `_forward`, for len(losses) examples, but it ends with the errors."""
    picks = examples.order[first : first + len(losses)].copy()
    signals = _forward(network, examples.rows, picks)
    for row, pick in enumerate(picks):
        weight = examples.weights[pick]
        losses[row] = weight * _to_errors(
            network, signals[-1][row], examples.targets[pick], share * weight
        )
    return signals


@kernel
def _fill_losses(network: Network, examples: Examples, first: int, losses: Reals) -> None:
    for done in range(0, len(losses), _MOST_ROWS):
        _pass(network, examples, first + done, losses[done : done + _MOST_ROWS], 1.0)


@summing_kernel
def _add_gradient(network: Network, signals: list[Reals], gradient: Reals) -> None:
    errors = signals[-1]
    for layer in range(len(signals) - 2, -1, -1):
        total = _layer(network, gradient, layer)
        for row in range(len(errors)):
            for unit in range(errors.shape[1]):
                total[0, unit] += errors[row, unit]
        of_weights = total[1:].reshape(-1)
        for i, term in enumerate((signals[layer].T @ errors).reshape(-1)):
            of_weights[i] += term
        if layer > 0:
            errors = errors @ _layer(network, network.parameters, layer)[1:].T
            _apply_slope(network, signals[layer].reshape(-1), errors.reshape(-1))


@summing_kernel
def _add_penalty(network: Network, decay: float, gradient: Reals) -> float:
    """Returns the sum of the squared weights."""
    squares = 0.0
    for layer in range(len(network.widths) - 1):
        weights = _layer(network, network.parameters, layer)[1:].reshape(-1)
        total = _layer(network, gradient, layer)[1:].reshape(-1)
        for i in range(len(weights)):
            total[i] += decay * weights[i]
            squares += weights[i] * weights[i]
    return squares


@kernel
def _update(optimiser: Optimiser, step: int, gradient: Reals, parameters: Reals) -> None:
    real = gradient.dtype.type
    first, second = optimiser.moments[0], optimiser.moments[1]
    rate, momentum, beta_2 = real(optimiser.rate), real(optimiser.momentum), real(optimiser.beta_2)
    one, zero, epsilon = real(1), real(0), real(optimiser.epsilon)
    tiny = real(np.finfo(gradient.dtype).tiny * 1e6)  # subnormal numbers are slow
    if optimiser.adam:
        rate = real(rate * math.sqrt(1 - float(beta_2) ** step) / (1 - float(momentum) ** step))
        for i in range(len(gradient)):
            g = zero if gradient[i] * gradient[i] < tiny else gradient[i]
            mean = momentum * first[i] + (one - momentum) * g
            square = beta_2 * second[i] + (one - beta_2) * g * g
            parameters[i] -= rate * mean / (np.sqrt(square) + epsilon)
            first[i] = zero if abs(mean) < tiny else mean
            second[i] = zero if square < tiny else square
    else:
        for i in range(len(gradient)):
            plain = -rate * gradient[i]
            velocity = momentum * first[i] + plain
            parameters[i] += momentum * velocity + plain if optimiser.nesterov else velocity
            first[i] = zero if abs(velocity) < tiny else velocity


@kernel
def _take_steps(
    network: Network,
    parameters: Reals,
    examples: Examples,
    optimiser: Optimiser,
    begin: int,
    end: int,
    totals: Reals,
) -> None:
    gradient, room = np.empty_like(parameters), np.empty(_MOST_ROWS)
    for step in range(begin, end):
        first = step * optimiser.batch
        count = min(optimiser.batch, len(examples.order) - first)
        gradient[:] = 0
        for done in range(0, count, _MOST_ROWS):
            losses = room[: count - done]
            _add_gradient(
                network, _pass(network, examples, first + done, losses, 1 / count), gradient
            )
            totals[0] += losses.sum()
        totals[1] += optimiser.alpha / 2 * _add_penalty(network, optimiser.alpha / count, gradient)
        _update(optimiser, optimiser.steps_taken + step + 1, gradient, parameters)
