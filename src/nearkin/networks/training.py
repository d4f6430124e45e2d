"""Epoch after epoch: the order of the rows, the learning rate, and when to stop."""

import math
from typing import Any, Literal

import numpy as np

from .._base import checks
from .._kernels import kernels
from .._kernels.network_protocol import Examples, Network, Optimiser
from .._kernels.protocol import Job, Reals
from .divergence import Guard
from .history import History


class Schedule:
    """The parameters of an estimator that say how it trains."""

    solver: str
    alpha: float
    batch_size: int | Literal["auto"] | None
    learning_rate: str
    learning_rate_init: float
    power_t: float
    max_iter: int
    shuffle: bool
    tol: float
    momentum: float
    nesterovs_momentum: bool
    early_stopping: bool
    validation_fraction: float
    beta_1: float
    beta_2: float
    epsilon: float
    n_iter_no_change: Any

    def _check_schedule(self) -> None:
        checks.one_of("solver", self.solver, ("adam", "sgd"))
        checks.one_of("learning_rate", self.learning_rate, ("constant", "invscaling", "adaptive"))
        checks.whole_number("max_iter", self.max_iter)
        if self.batch_size not in ("auto", None):
            checks.whole_number("batch_size", self.batch_size)
        if self.n_iter_no_change != math.inf:
            checks.whole_number("n_iter_no_change", self.n_iter_no_change)
        for name in ("shuffle", "nesterovs_momentum", "early_stopping"):
            checks.true_or_false(name, getattr(self, name))
        for name in ("alpha", "power_t", "tol"):
            checks.non_negative(name, getattr(self, name))
        for name in ("learning_rate_init", "epsilon"):
            checks.positive(name, getattr(self, name))
        for name in ("momentum", "beta_1", "beta_2", "validation_fraction"):
            if not 0 <= checks.finite_number(name, getattr(self, name)) < 1:
                raise ValueError(
                    f"{name} must be at least 0 and below 1, not {getattr(self, name)}"
                )

    def _rate(self, history: History) -> float:
        if self.solver == "adam" or self.learning_rate == "constant":
            return float(self.learning_rate_init)
        if self.learning_rate == "adaptive":
            return self.learning_rate_init / 5.0**history.slowdowns
        return self.learning_rate_init * math.pow(history.rows_seen + 1, -self.power_t)

    def _optimiser(self, rows: int, history: History, moments: Reals) -> Optimiser:
        adam = self.solver == "adam"
        batch = 200 if self.batch_size == "auto" else self.batch_size or rows
        return Optimiser(
            adam=adam,
            nesterov=bool(self.nesterovs_momentum),
            rate=self._rate(history),
            alpha=self.alpha / history.mean_weight,
            momentum=float(self.beta_1 if adam else self.momentum),
            beta_2=float(self.beta_2),
            epsilon=max(float(self.epsilon), float(np.finfo(moments.dtype).tiny)),
            batch=int(min(batch, rows)),
            steps_taken=history.steps,
            moments=moments,
        )

    def _train(
        self,
        network: Network,
        moments: Reals,
        history: History,
        examples: Examples,
        validation: Examples | None,
        whole: bool,
        job: Job,
    ) -> bool:
        """A `whole` fit or one epoch. False if the epochs ran out.

        Changes the network, the moments and the history.
        """
        if history.solver != self.solver:  # the one's moments would mislead the other
            moments[:], history.steps, history.solver = 0, 0, self.solver
        rng = np.random.default_rng([history.seed, history.rows_seen])
        rows, epochs, quiet = len(examples.order), self.max_iter if whole else 1, Job(job.threads)
        guard = Guard(network, examples, history, self.learning_rate_init, quiet)
        stops_early = self.early_stopping
        best, best_parameters, waited, settled = math.inf, network.parameters, 0, False
        if stops_early and validation is not None and history.losses:
            best = _validation_loss(network, validation, quiet)
            best_parameters = network.parameters.copy()

        for epoch in range(epochs):
            optimiser = self._optimiser(rows, history, moments)
            if self.shuffle and optimiser.batch < rows:
                rng.shuffle(examples.order)
            loss, penalty = kernels().train_epoch(
                network, examples, optimiser, _part(job, epoch, epochs)
            )
            guard.check_epoch(loss)
            history.steps += -(-rows // optimiser.batch)
            history.rows_seen += rows
            history.losses.append(loss + penalty)
            if validation is not None:
                history.validation_epochs.append(len(history.losses))
                history.validation_losses.append(_validation_loss(network, validation, quiet))
            if job.report:
                job.report((epoch + 1) / epochs)

            watched = (history.validation_losses if stops_early else history.losses)[-1]
            waited = waited + 1 if watched > best - self.tol else 0
            if watched < best:
                best = watched
                best_parameters = network.parameters.copy() if stops_early else network.parameters
            if waited > self.n_iter_no_change:
                adapts = self.solver == "sgd" and self.learning_rate == "adaptive"
                if settled := not adapts or optimiser.rate <= 1e-6:
                    history.slowdowns = 0  # or a warm start could never move
                    break
                history.slowdowns, waited = history.slowdowns + 1, 0

        network.parameters[:] = best_parameters
        guard.check_end(3 if whole else 100)  # the loss of a stream's few rows is noisy
        return settled


def _part(job: Job, epoch: int, epochs: int) -> Job:
    report = job.report
    return Job(job.threads, report and (lambda done: report((epoch + done) / epochs)))


def _validation_loss(network: Network, validation: Examples, job: Job) -> float:
    loss = kernels().mean_loss(network, validation, job)
    if not math.isfinite(loss):
        raise ValueError("the validation loss overflows: its rows lie far from the training rows")
    return loss
