"""The result of a comparison."""

import html
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._base import charts
from .._base.printing import amount, rate
from .._base.writing import replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found.

    Attributes:
        table: Each model's validation figures, seconds and notes, best first.
        best: The winner: a fitted pipeline that takes the raw table.
        test: Its evaluation on the test rows.
        validation: Each model's evaluation on the validation rows, as `nearkin.plot` takes them.
        parts: The positions in X of the training, validation and test rows.
        notes: Suspect columns, rows left out, and other reasons for care.
    """

    table: pd.DataFrame
    best: Any
    metric: str
    test: Any
    validation: dict[str, Any]
    parts: dict[str, NDArray[np.intp]]
    folds: int | None
    notes: list[str]

    @property
    def best_name(self) -> str:
        return str(self.table.index[0])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each model's validation figure, and the winner's on the test rows."""
        values = self.table[self.metric].dropna()
        ax = charts.axes(ax, self.metric.upper().replace("ACCURACY", "accuracy"), "model")
        ax.plot(values.to_numpy(), range(len(values)), "o", color=charts.INK, label="validation")
        charts.mark(ax, getattr(self.test, self.metric), 0, "test")
        ax.set_yticks(range(len(values)), values.index, parse_math=False)
        ax.set_ylim(len(values) - 0.5, -0.5)
        charts.legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        return ax

    def report(self, path: str | os.PathLike[str], title: str = "Model comparison") -> None:
        """Write the tables and charts as one self-contained HTML page."""
        from .report import page

        text = page(self, title)
        with replacing(path) as draft:
            draft.write_text(text, "utf-8", "backslashreplace")

    def __repr__(self) -> str:
        chosen, tested = self._headings()
        parts = (
            "\n".join(self.notes),
            chosen,
            self._figures().to_string(),
            "\n".join(self._remarks()),
        )
        return "\n\n".join(filter(None, [*parts, tested, repr(self.test)]))

    def _repr_html_(self) -> str:
        chosen, tested = self._headings()
        return self._validation_html(f"<h4>{html.escape(chosen)}</h4>") + (
            f"<h4>{html.escape(tested)}</h4>{self.test._repr_html_()}"
        )

    def _validation_html(self, heading: str) -> str:
        notes = "".join(f'<p class="note">{html.escape(note)}</p>' for note in self.notes)
        remarks = "".join(f"<p>{html.escape(remark)}</p>" for remark in self._remarks())
        return notes + heading + self._figures().to_html() + remarks

    def _headings(self) -> tuple[str, str]:
        sizes = {name: f"{len(rows):,}" for name, rows in self.parts.items()}
        chosen = (
            f"By {self.folds} folds of {sizes['training']} rows"
            if self.folds
            else f"Fitted on {sizes['training']} rows, validated on {sizes['validation']}"
        )
        return chosen, f"The best by {self.metric}, {self.best_name}, on {sizes['test']} test rows"

    def _figures(self) -> pd.DataFrame:
        formats = {"rmse": amount, "mae": amount} | dict.fromkeys(
            ["fit_seconds", "predict_seconds"], "{:.3f}".format
        )
        figures = self.table.drop(columns="note").rename_axis(None)
        shown = {
            name: figures[name].map(formats.get(str(name), rate), "ignore") for name in figures
        }
        return pd.DataFrame(shown).fillna("-")

    def _remarks(self) -> list[str]:
        return [f"{name}: {note}" for name, note in self.table["note"].items() if note]
