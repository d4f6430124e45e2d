"""Multilayer networks, as scikit-learn estimators."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin

from .._base import checks
from .._base.targets import as_classes, as_known_classes, as_numbers
from .._kernels.network_protocol import NUMBERS, PROBABILITIES, SIGMOIDS
from .._kernels.protocol import Doubles, Reals
from .multilayer import Multilayer

_CLASS_LOSSES = {"log_loss": PROBABILITIES, "squared_error": SIGMOIDS}


class MLPClassifier(ClassifierMixin, Multilayer):  # type: ignore[misc]
    """A multilayer network for two or more classes, trained by back-propagation.

    Args:
        activation: "relu", "tanh", "identity", or "sigmoid" (also "logistic").
        steepness: k in the sigmoid 1 / (1 + exp(-k x)).
        loss: "log_loss"; or "squared_error" on sigmoid outputs, as in the textbooks.
        scale: Standardise the numeric inputs by the training rows; 0/1 columns are only centred.
        nominal: The names or positions of numeric columns that hold codes of categories.
        initial_weights: (coefs, intercepts), shaped as `coefs_` and `intercepts_`.
        solver: "adam" or "sgd".
        batch_size: Rows in a step; "auto" is 200, and None is all.
        max_iter: The most epochs.
        early_stopping: Stop when the validation loss settles, and keep the best epoch's weights.
        verbose: Show a progress bar, as `nearkin.progress()` does.
        n_jobs: Threads. No result depends on it.

    The other parameters are as in scikit-learn.
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        steepness: float = 1.0,
        loss: str = "log_loss",
        scale: bool = True,
        nominal: Any = None,
        initial_weights: Any = None,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | Literal["auto"] | None = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.steepness = steepness
        self.loss = loss
        self.scale = scale
        self.nominal = nominal
        self.initial_weights = initial_weights
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.warm_start = warm_start
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.n_jobs = n_jobs

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """One epoch on these rows. The first call needs all the `classes`."""
        if "classes_" not in vars(self):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit")
        elif classes is not None and set(classes) != set(self.classes_):
            raise ValueError(f"classes must stay {self.classes_.tolist()}, as in the first call")
        return self._partial_fit(X, y, sample_weight, classes)

    def predict_proba(self, X: Any) -> Reals:
        """In the order of `classes_`. Separate sigmoid outputs are divided by their sum."""
        outputs = self._outputs(X)
        if len(self.classes_) == 1:
            return np.ones_like(outputs)
        if outputs.shape[1] == 1:
            return np.concatenate((1 - outputs, outputs), axis=1)
        if self._network.output == SIGMOIDS:
            outputs += np.finfo(outputs.dtype).tiny
            outputs /= outputs.sum(axis=1, keepdims=True)
        return outputs

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class; a tie goes to the first."""
        best = self.predict_proba(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[best]
        return labels

    def _learn_targets(self, y: Any, rows: int, classes: Any) -> tuple[Doubles, int, int]:
        checks.one_of("loss", self.loss, _CLASS_LOSSES)
        if classes is None:
            self.classes_, codes = as_classes(y, rows)
        else:
            self.classes_ = as_classes(list(classes), len(classes))[0]
            codes = as_known_classes(y, rows, self.classes_)
        return codes.astype(np.float64)[:, None], _CLASS_LOSSES[self.loss], self._units()

    def _as_targets(self, y: Any, rows: int) -> Doubles:
        return as_known_classes(y, rows, self.classes_).astype(np.float64)[:, None]

    def _units(self) -> int:
        return len(self.classes_) if len(self.classes_) > 2 else 1

    def _has_outputs(self, output: int, width: int) -> bool:
        return output in _CLASS_LOSSES.values() and width == self._units()


class MLPRegressor(RegressorMixin, Multilayer):  # type: ignore[misc]
    """A multilayer network for one or more numeric targets, which `scale` standardises too.

    Its parameters are as in `MLPClassifier`.
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        steepness: float = 1.0,
        loss: str = "squared_error",
        scale: bool = True,
        nominal: Any = None,
        initial_weights: Any = None,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | Literal["auto"] | None = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: float = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.steepness = steepness
        self.loss = loss
        self.scale = scale
        self.nominal = nominal
        self.initial_weights = initial_weights
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.warm_start = warm_start
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.n_jobs = n_jobs

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch on these rows."""
        return self._partial_fit(X, y, sample_weight, None)

    def predict(self, X: Any) -> Doubles:
        """In the units of y, with a column for each target if there are several."""
        outputs = self._outputs(X)
        values: Doubles = outputs * self._target_scaling.spread + self._target_scaling.centre
        return values[:, 0] if values.shape[1] == 1 else values

    def _learn_targets(self, y: Any, rows: int, classes: Any) -> tuple[Doubles, int, int]:
        checks.one_of("loss", self.loss, ("squared_error",))
        targets = as_numbers(y, rows).reshape(rows, -1)
        return targets, NUMBERS, targets.shape[1]

    def _as_targets(self, y: Any, rows: int) -> Doubles:
        targets, fitted = as_numbers(y, rows).reshape(rows, -1), self._network.widths[-1]
        if targets.shape[1] != fitted:
            raise ValueError(f"y has {targets.shape[1]} columns, but had {fitted} at the fit")
        return targets

    def _has_outputs(self, output: int, width: int) -> bool:
        return output == NUMBERS

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
