"""How an evaluation shows itself, as text and in a notebook."""

import html
from abc import ABC, abstractmethod

import pandas as pd


class Printed(ABC):
    @abstractmethod
    def _figures(self) -> dict[str, str]: ...

    def _tables(self) -> list[pd.DataFrame]:
        return []

    def __repr__(self) -> str:
        figures = self._figures()
        left = max(map(len, figures))
        lines = "\n".join(f"{name:<{left}}  {value}" for name, value in figures.items())
        tables = [table.to_string(max_rows=40, max_cols=20) for table in self._tables()]
        return "\n\n".join([lines, *tables])

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{html.escape(name)}</th><td>{html.escape(value)}</td></tr>"
            for name, value in self._figures().items()
        )
        tables = [table.to_html(max_rows=40, max_cols=20) for table in self._tables()]
        return "".join([f"<table>{rows}</table>", *tables])


def rate(value: float) -> str:
    return "undefined" if pd.isna(value) else f"{value:.4f}"


def amount(value: float) -> str:
    """Counts are shown in full, and other numbers to six digits."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.6g}"
