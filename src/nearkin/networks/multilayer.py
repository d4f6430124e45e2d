"""What the multilayer classifier and regressor share: their data, their state and their answers."""

from abc import abstractmethod
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._base import checks
from .._base.dense import refuse_overflow
from .._base.estimator import as_sample_weight
from .._base.inputs import NumericModel
from .._base.moments import Moments
from .._base.runtime import progress, running, thread_count
from .._base.seeds import as_seed
from .._base.storage import Arrays
from .._base.targets import as_validation_pair
from .._kernels import kernels
from .._kernels import network_protocol as protocol
from .._kernels.network_protocol import Examples, Network
from .._kernels.protocol import Doubles, Job, Reals
from . import layers
from .history import History
from .scaling import InputScaling, Scaling
from .training import Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ACTIVATIONS = {
    "relu": protocol.RELU,
    "tanh": protocol.TANH,
    "identity": protocol.IDENTITY,
    "sigmoid": protocol.SIGMOID,
    "logistic": protocol.SIGMOID,
}
_HEAVIEST = 1e100  # of a row; beyond it sums of weights could overflow
_SETTLED_ROWS = 1000  # before which a network has no answers worth keeping when the scaling moves


class Multilayer(Schedule, NumericModel):
    hidden_layer_sizes: Any
    activation: str
    steepness: float
    loss: str
    scale: bool
    initial_weights: Any
    random_state: Any
    verbose: bool
    warm_start: bool
    n_jobs: int | None

    @abstractmethod
    def _learn_targets(self, y: Any, rows: int, classes: Any) -> tuple[Doubles, int, int]:
        """The targets as `_as_targets` gives them, the kind of output, and its width."""

    @abstractmethod
    def _as_targets(self, y: Any, rows: int) -> Doubles:
        """A row for each: its numbers, or its class's place."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, validation: Any = None) -> Self:
        """Train for up to `max_iter` epochs.

        `validation` is a pair (X, y), whose loss is kept and which `early_stopping` then uses.
        """
        goes_on = self.warm_start and "n_features_in_" in vars(self)
        with progress() if self.verbose else nullcontext():
            self._fit(X, y, sample_weight, validation, None, goes_on, whole=True)
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        if self.early_stopping:
            raise ValueError("partial_fit runs one epoch, so it cannot take early_stopping=True")
        self._fit(X, y, sample_weight, None, classes, "n_features_in_" in vars(self), whole=False)
        return self

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        validation: Any,
        classes: Any,
        goes_on: bool,
        whole: bool,
    ) -> None:
        self._check_schedule()
        if goes_on:
            self._as_fitted_table(X)
            self._check_same_design()
        with self._fitting(X) as (draft, table), running("Training", self.n_jobs) as job:
            if goes_on:
                rows, targets = draft._inputs.encode(table), draft._as_targets(y, table.shape[0])
                draft._history = self._history.copy()
            else:
                rows = draft._learn_inputs(table)
                targets, output, width = draft._learn_targets(y, len(rows), classes)
                draft._start(rows, targets.shape[1], output, width)
            examples, held_out = draft._prepare(
                rows, targets, sample_weight, validation, whole, job
            )
            settled = draft._train(
                draft._network, draft._moments, draft._history, examples, held_out, whole, job
            )
        if whole and not settled:
            problem = (
                f"the loss had not settled after max_iter={self.max_iter} epochs: raise max_iter "
                "or learning_rate_init, or stop on validation rows with early_stopping=True"
            )
            checks.warn(problem, ConvergenceWarning)

    def _design(self) -> dict[str, Any]:
        """The parameters that give the weights their meaning, checked and as JSON holds them."""
        checks.one_of("activation", self.activation, ACTIVATIONS)
        checks.positive("steepness", self.steepness)
        checks.true_or_false("scale", self.scale)
        return {
            "hidden_layer_sizes": layers.as_sizes(self.hidden_layer_sizes),
            "activation": self.activation,
            "steepness": float(self.steepness),
            "loss": self.loss,
            "scale": bool(self.scale),
        }

    def _check_same_design(self) -> None:
        for name, value in self._design().items():
            if value != (first := self._history.design.get(name)):
                raise ValueError(
                    f"{name} was {first!r} when training began, so it cannot go on with "
                    f"{value!r}: start afresh, by fit with warm_start=False"
                )

    def _start(self, rows: Reals, targets: int, output: int, outputs: int) -> None:
        design = self._design()
        widths = layers.as_widths(rows.shape[1], design["hidden_layer_sizes"], outputs)
        activation = ACTIVATIONS[self.activation]
        self._history = History(as_seed(self.random_state), design, self.solver)
        if self.initial_weights is None:
            rng = np.random.default_rng(self._history.seed + 1)
            parameters = layers.drawn_parameters(widths, activation, rng)
        else:
            parameters = layers.given_parameters(widths, self.initial_weights)
        is_plain = self._inputs.is_dummy
        if is_plain.any():  # only scaling silences a constant
            is_plain = is_plain & (rows != rows[0]).any(axis=0)
        self._input_scaling = InputScaling.start(self.scale & ~is_plain)
        self._target_scaling = Scaling.start(
            np.full(targets, self.scale and output == protocol.NUMBERS)
        )
        self._moments: Reals = np.zeros((2, len(parameters)), rows.dtype)
        unset, steepness = np.empty(0), design["steepness"]
        self._network = Network(widths, activation, output, steepness, unset, unset, parameters)

    def _prepare(
        self,
        rows: Reals,
        targets: Doubles,
        sample_weight: Any,
        validation: Any,
        whole: bool,
        job: Job,
    ) -> tuple[Examples, Examples | None]:
        """The rows that train, from which the scaling is learnt, and those that validate."""
        weights = as_sample_weight(sample_weight, len(rows))
        if weights.max() > _HEAVIEST:
            raise ValueError(f"sample_weight goes beyond {_HEAVIEST:g}: rescale it")
        held_out = None
        if validation is not None:
            held_out = self._as_validation(validation)
        elif self.early_stopping:
            held = self._rows_to_hold_out(targets, weights)
            held_out = rows, targets, weights * held / weights[held].mean()
            weights = weights * ~held
        self._learn_scaling(rows, targets, weights, job)
        is_drawn = self.initial_weights is None and not self._history.losses
        if whole and is_drawn and self._network.output == protocol.PROBABILITIES:
            layers.add_class_odds(self._network, targets[:, 0], weights)

        # A stream's weights count from call to call, so their mean runs over all of its calls.
        history, used = self._history, weights[weights > 0]
        mean = float(used.max() if used.min() == used.max() else used.mean())
        if whole or not history.rows_seen:
            history.mean_weight = mean
        history.mean_weight += (
            (mean - history.mean_weight) * len(used) / (history.rows_seen + len(used))
        )
        examples = self._examples(rows, targets, weights / history.mean_weight)
        return examples, held_out and self._examples(*held_out)

    def _as_validation(self, validation: Any) -> tuple[Reals, Doubles, Doubles]:
        X, y = as_validation_pair(validation)
        try:
            rows = self._encode(X)
            return rows, self._as_targets(y, len(rows)), np.ones(len(rows))
        except ValueError as error:
            raise ValueError(f"in validation, {error}") from None

    def _learn_scaling(self, rows: Reals, targets: Doubles, weights: Doubles, job: Job) -> None:
        """Also copies the network and the moments, in the type that the rows need."""
        old_inputs, old_targets = self._input_scaling, self._target_scaling
        if self._input_scaling.scaled.any():
            moments = Moments.of(rows, weights, self._inputs.names, Job(job.threads))
            self._input_scaling = self._input_scaling.merged(moments)
        if self._target_scaling.scaled.any():
            moments = Moments.of(targets, weights, ["y"] * targets.shape[1], Job(job.threads))
            self._target_scaling = self._target_scaling.merged(moments)
        spreads = self._input_scaling.spread
        is_extreme = ((spreads > 1e30) | ((spreads > 0) & (spreads < 1e-30))).any()
        dtype = np.result_type(np.float64 if is_extreme else rows.dtype, self._moments.dtype)
        self._network, self._moments = self._network_as(dtype), self._moments.astype(dtype)
        if self.scale and self._history.rows_seen >= _SETTLED_ROWS:
            inputs = self._input_scaling.change_from(old_inputs)
            layers.keep_answers(
                self._network, inputs, self._target_scaling.change_from(old_targets)
            )

    def _rows_to_hold_out(self, targets: Doubles, weights: Doubles) -> Any:
        """Evenly spaced among the shuffled rows of each class."""
        order = np.random.default_rng(self._history.seed + 2).permutation(np.flatnonzero(weights))
        if self._network.output != protocol.NUMBERS:
            order = order[np.argsort(targets[order, 0], kind="stable")]
        count = int(np.ceil(self.validation_fraction * len(order)))
        if not 0 < count < len(order):
            raise ValueError(
                f"validation_fraction={self.validation_fraction} of {len(order)} sample(s) leaves "
                "no rows to validate or none to train on"
            )
        held = np.zeros(len(weights), bool)
        held[order[(2 * np.arange(count) + 1) * len(order) // (2 * count)]] = True
        return held

    def _examples(self, rows: Reals, targets: Doubles, weights: Doubles) -> Examples:
        dtype, scaling = self._moments.dtype, self._target_scaling
        order = np.flatnonzero(weights)
        with np.errstate(over="ignore"):  # the loss will tell
            return Examples(
                rows.astype(dtype, copy=False),
                ((targets - scaling.centre) * scaling.scale).astype(dtype),
                None if (weights[order] == 1).all() else weights.astype(dtype),
                order,
            )

    def _network_as(self, dtype: Any) -> Network:
        return self._network._replace(
            centre=self._input_scaling.centre.astype(dtype),
            scale=self._input_scaling.scale.astype(dtype),
            parameters=self._network.parameters.astype(dtype),
        )

    def _outputs(self, X: Any) -> Reals:
        rows, network = self._encode(X), self._network
        if rows.dtype != network.parameters.dtype:
            rows = rows.astype(np.float64, copy=False)
            network = self._network_as(np.float64)
        job = Job(1)
        if len(rows) > 96:
            checks.rows_fit_in_memory(len(rows), int(network.widths[-1]), "outputs")
            job = Job(thread_count(self.n_jobs))
        outputs = kernels().network_outputs(network, rows, job)
        refuse_overflow(outputs, "the network")
        return outputs

    @property
    def coefs_(self) -> list[Reals]:
        """For each layer, its weights as inputs x units. The first acts on the scaled inputs."""
        return [layer[1:] for layer in self._layers()]

    @property
    def intercepts_(self) -> list[Reals]:
        return [layer[0] for layer in self._layers()]

    def _layers(self) -> list[Reals]:
        self._check_fitted()
        return layers.as_layers(self._network.parameters, self._network.widths)

    @property
    def loss_curve_(self) -> list[float]:
        """Each epoch's mean training loss, with the penalty."""
        self._check_fitted()
        return list(self._history.losses)

    @property
    def validation_loss_curve_(self) -> list[float]:
        """The loss after each epoch that had validation rows."""
        self._check_fitted()
        return list(self._history.validation_losses)

    @property
    def loss_(self) -> float:
        return self.loss_curve_[-1]

    @property
    def n_iter_(self) -> int:
        return len(self.loss_curve_)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The training and validation loss by epoch."""
        self._check_fitted()
        is_log_loss = self._network.output == protocol.PROBABILITIES
        unit = ", in z-scores" if self._target_scaling.scaled.any() else ""
        return self._history.plot(ax, "log loss" if is_log_loss else "half squared error" + unit)

    def _to_saved(self) -> tuple[dict[str, Any], Arrays]:
        facts, arrays = super()._to_saved()
        facts["history"] = vars(self._history)
        facts["units"] = self._network.activation, self._network.output, self._network.steepness
        return facts, {
            **arrays,
            **self._input_scaling.to_arrays("inputs"),
            **self._target_scaling.to_arrays("targets"),
            "widths": self._network.widths,
            "parameters": self._network.parameters,
            "moments": self._moments,
        }

    @classmethod
    def _from_saved(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        model = super()._from_saved(facts, arrays)
        widths, parameters = arrays["widths"].astype(np.int32), arrays["parameters"]
        activation, output, steepness = facts["units"]
        model._history, model._moments = History.from_saved(facts["history"]), arrays["moments"]
        if not (
            len(widths) > 1
            and widths.min() > 0
            and widths[0] == len(model._inputs.names)
            and parameters.shape == (layers.parameter_count(widths.tolist()),)
            and model._moments.shape == (2, len(parameters))
            and model._moments.dtype in (np.float32, np.float64)
            and activation in ACTIVATIONS.values()
            and model._has_outputs(output, widths[-1])
        ):
            raise ValueError("its layers do not fit each other")
        if not (np.isfinite(parameters).all() and np.isfinite(model._moments).all()):
            raise ValueError("its weights are not finite")
        checks.positive("its steepness", steepness)
        targets = widths[-1] if output == protocol.NUMBERS else 1
        model._input_scaling = InputScaling.from_arrays(arrays, "inputs", widths[0])
        model._target_scaling = Scaling.from_arrays(arrays, "targets", targets)
        unset = np.empty(0)
        model._network = Network(
            widths, activation, output, float(steepness), unset, unset, parameters
        )
        model._network = model._network_as(model._moments.dtype)
        return model

    @abstractmethod
    def _has_outputs(self, output: int, width: int) -> bool:
        """Whether such a last layer fits the model's targets."""
