"""What a network's training has come to, and needs in order to go on."""

import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._base import charts, checks

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass
class History:
    seed: int
    design: dict[str, Any]  # the parameters that the first call fixed
    solver: str
    steps: int = 0  # of that solver
    rows_seen: int = 0
    mean_weight: float = 1.0  # of a row
    slowdowns: int = 0  # of an adaptive learning rate
    untrained_loss: float = 1.0  # the most that a network which has learnt nothing would have
    losses: list[float] = field(default_factory=list)
    validation_epochs: list[int] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)

    def copy(self) -> Self:
        """A deep copy would visit every loss so far, in each call of a long stream."""
        return type(self)(**{name: copy.copy(part) for name, part in vars(self).items()})

    @classmethod
    def from_saved(cls, facts: dict[str, Any]) -> Self:
        history = cls(**facts)
        for name in ("seed", "steps", "rows_seen", "slowdowns"):
            checks.whole_number(f"its {name}", getattr(history, name), least=0)
        for name in ("mean_weight", "untrained_loss"):
            checks.positive(f"its {name}", getattr(history, name))
        curves = [*history.losses, *history.validation_losses, *history.validation_epochs]
        if not (
            isinstance(history.design, dict)
            and history.losses
            and len(history.validation_epochs) == len(history.validation_losses)
            and np.isfinite(curves).all()
        ):
            raise ValueError("its history of training is damaged")
        return history

    def plot(self, ax: "Axes | None", loss_name: str) -> "Axes":
        ax = charts.axes(ax, "epoch", loss_name)
        style = ".-" if len(self.losses) < 30 else "-"
        epochs = np.arange(1, len(self.losses) + 1)
        ax.plot(epochs, self.losses, style, color=charts.INK, label="training")
        if losses := self.validation_losses:
            ax.plot(self.validation_epochs, losses, style, color=charts.ACCENT, label="validation")
            lowest, epoch = min(zip(losses, self.validation_epochs, strict=True))
            charts.mark(ax, epoch, lowest, f"lowest, at epoch {epoch}")
        charts.count_along_x(ax)
        ax.legend(frameon=False)
        return ax
