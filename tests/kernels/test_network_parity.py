"""The network kernels on every back end and instruction set, against float64 NumPy."""

import numpy as np
import pytest
from scipy import special

from nearkin._kernels import kernels
from nearkin._kernels import network_protocol as protocol
from nearkin._kernels.network_protocol import NUMBERS, PROBABILITIES, SIGMOIDS
from nearkin._kernels.protocol import Job
from nearkin.networks.layers import as_layers, drawn_parameters

pytestmark = pytest.mark.usefixtures("target")
STEEPNESS = 1.7
ACTIVATIONS = {
    protocol.IDENTITY: lambda x: x,
    protocol.RELU: lambda x: np.where(x.real > 0, x, 0),
    protocol.TANH: np.tanh,
    protocol.SIGMOID: lambda x: 1 / (1 + np.exp(-STEEPNESS * x)),
}
OUTPUTS = [
    (NUMBERS, 1),
    (NUMBERS, 3),
    (PROBABILITIES, 1),
    (PROBABILITIES, 4),
    (SIGMOIDS, 1),
    (SIGMOIDS, 3),
]


def lesson(widths, activation, output, rows, dtype=np.float64):
    rng, widths = np.random.default_rng(0), np.int32(widths)
    centre, scale = rng.normal(size=widths[0]), rng.uniform(0.5, 2, widths[0])
    reals = (a.astype(dtype) for a in (centre, scale, drawn_parameters(widths, 0, rng)))
    targets = rng.integers(max(widths[-1], 2), size=(rows, 1))
    targets = rng.normal(size=(rows, widths[-1])) if output == NUMBERS else targets
    X, weights = rng.normal(size=(rows, widths[0])), rng.uniform(0.5, 1.5, rows)
    return protocol.Network(widths, activation, output, STEEPNESS, *reals), protocol.Examples(
        *(a.astype(dtype) for a in (X, targets, weights)), rng.permutation(rows)
    )


def optimiser(network, batch, **changes):
    moments = np.zeros((2, len(network.parameters)), network.parameters.dtype)
    plain = protocol.Optimiser(False, False, 1.0, 0.3, 0.0, 0.99, 1e-3, batch, 0, moments)
    return plain._replace(**changes)


def outputs_of(network, parameters, rows):
    signal = (rows.astype(float) - network.centre) * network.scale
    *hidden, last = as_layers(parameters, network.widths)
    for layer in hidden:
        signal = ACTIVATIONS[network.activation](layer[0] + signal @ layer[1:])
    sums = last[0] + signal @ last[1:]
    if network.output == PROBABILITIES:
        odds = np.exp(sums)
        return odds / (odds.sum(axis=1, keepdims=True) + (sums.shape[1] == 1))
    return sums if network.output == NUMBERS else ACTIVATIONS[protocol.SIGMOID](sums)


def loss_of(network, parameters, examples, picks, alpha=0.0):
    outputs, targets = (
        outputs_of(network, parameters, examples.rows[picks]),
        examples.targets[picks],
    )
    if network.output != NUMBERS and outputs.shape[1] > 1:
        targets = targets == np.arange(outputs.shape[1])
    if network.output != PROBABILITIES:
        losses = (outputs - targets) ** 2 / 2
    else:
        losses = -np.log(np.where(targets, outputs, 1 - outputs if outputs.shape[1] == 1 else 1))
    squares = sum((layer[1:] ** 2).sum() for layer in as_layers(parameters, network.widths))
    return (examples.weights[picks] @ losses.sum(axis=1) + alpha / 2 * squares) / len(picks)


def gradient_of(function, parameters, step):
    """Central differences, which an imaginary step makes exact to rounding."""
    nudges = step * np.eye(len(parameters))
    rises = [function(parameters + nudge) - function(parameters - nudge) for nudge in nudges]
    return np.real(np.array(rises) / (2 * step))


@pytest.mark.parametrize(("output", "units"), OUTPUTS)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_match_finite_differences(activation, output, units):
    network, examples = lesson([2, 3, 2, units], activation, output, 19)
    start = network.parameters.copy()

    def objective(parameters):
        return loss_of(network, parameters, examples, examples.order, 0.3)

    loss, penalty = kernels().train_epoch(network, examples, optimiser(network, 19), Job(1))
    assert loss + penalty == pytest.approx(objective(start), rel=1e-12)
    expected = gradient_of(objective, start, 1e-6)
    np.testing.assert_allclose(start - network.parameters, expected, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("method", ["momentum", "nesterov", "adam"])
def test_steps_match_numpy(method, dtype):
    network, examples = lesson([3, 4, 3], protocol.TANH, PROBABILITIES, 11, dtype)
    adam, nesterov = method == "adam", method == "nesterov"
    rule = optimiser(network, 4, adam=adam, nesterov=nesterov, rate=0.1, momentum=0.8)
    weights, first, second = network.parameters.astype(float), 0, 0
    for step, picks in enumerate(2 * np.split(examples.order, [4, 8]), 1):
        g = gradient_of(lambda p, i=picks: loss_of(network, p, examples, i, 0.3), weights, 1e-20j)
        if adam:
            first, second = 0.8 * first + 0.2 * g, 0.99 * second + 0.01 * g * g
            weights -= (
                0.1 * (1 - 0.99**step) ** 0.5 / (1 - 0.8**step) * first / (second**0.5 + 1e-3)
            )
        else:
            first = 0.8 * first - 0.1 * g
            weights += 0.8 * first - 0.1 * g if nesterov else first
    for taken in (0, 3):
        kernels().train_epoch(network, examples, rule._replace(steps_taken=taken), Job(1))
    np.testing.assert_allclose(network.parameters, weights, atol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("widths", "rows"),
    [([1, 1], 1), ([5, 17, 2], 7), ([49, 65, 97, 3], 61), ([300, 48, 16, 130], 700)],
)
def test_any_size_and_any_number_of_threads(widths, rows, dtype):
    network, examples = lesson(widths, protocol.TANH, PROBABILITIES, rows, dtype)
    start, close = network.parameters.astype(float), 300 * float(np.finfo(dtype).eps)
    outputs = kernels().network_outputs(network, examples.rows, Job(3))
    np.testing.assert_allclose(outputs, outputs_of(network, start, examples.rows), atol=close)
    expected = loss_of(network, start, examples, examples.order)
    assert kernels().mean_loss(network, examples, Job(3)) == pytest.approx(expected, rel=close)

    ends = [network._replace(parameters=network.parameters.copy()) for _ in range(3)]
    for threads, end in enumerate(ends, 1):
        kernels().train_epoch(end, examples, optimiser(end, rows), Job(threads))
        np.testing.assert_array_equal(end.parameters, ends[0].parameters)
    for direction in np.random.default_rng(1).normal(size=(3, len(start))):
        slope = loss_of(network, start + 1e-20j * direction, examples, examples.order, 0.3).imag
        assert (start - end.parameters) @ direction == pytest.approx(slope * 1e20, abs=close)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_functions_keep_their_digits_over_the_whole_range(dtype):
    x = np.geomspace(1e-20, 1e4, 500, dtype=dtype)
    x, info = np.r_[-x, 0, x].astype(dtype)[:, None], np.finfo(dtype)
    exact, one = x.astype(float), np.ones(1, dtype)
    passes_on = np.r_[0, 1, 0, 1, np.zeros(protocol.PADDING)].astype(dtype)
    network = protocol.Network(np.int32([1, 1, 1]), 0, NUMBERS, 1.0, 0 * one, one, passes_on)
    for activation, function in [(protocol.TANH, np.tanh), (protocol.SIGMOID, special.expit)]:
        outputs = kernels().network_outputs(network._replace(activation=activation), x, Job(1))
        np.testing.assert_allclose(outputs, function(exact), 4 * info.eps, 2 * info.tiny)
    network = network._replace(output=PROBABILITIES)
    losses = [
        kernels().mean_loss(network, protocol.Examples(x, 0 * x, None, np.array([row])), Job(1))
        for row in range(len(x))
    ]
    np.testing.assert_allclose(losses, np.logaddexp(0, exact[:, 0]), 4 * info.eps, 4 * info.tiny)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (37, 11), (30_000, 23)])
def test_column_sums(rows, columns, dtype):
    rng = np.random.default_rng(0)
    X, origin, weights = (
        rng.random((rows, columns)).astype(dtype),
        -rng.random(columns),
        rng.random(rows),
    )
    sums = kernels().column_sums(X, origin, weights, Job(1))
    np.testing.assert_allclose(sums, [weights @ (X - origin), weights @ (X - origin) ** 2], 1e-12)
    np.testing.assert_array_equal(sums, kernels().column_sums(X, origin, weights, Job(3)))
