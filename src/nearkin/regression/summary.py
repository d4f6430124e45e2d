"""The printed results of a regression, and of a test."""

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from .._base import checks
from .._kernels.protocol import Doubles

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """`table` has a row for each coefficient, and `statistics` the figures of the whole fit."""

    title: str
    table: "pd.DataFrame"
    statistics: dict[str, float]
    notes: list[str]

    def __repr__(self) -> str:
        figures = {name: _shown(value) for name, value in self.statistics.items()}
        left, right = max(map(len, figures)), max(map(len, figures.values()))
        lines = [f"{name:<{left}}  {value:>{right}}" for name, value in figures.items()]
        parts = self.title, self._shown_table().to_string(), "\n".join(lines), "\n".join(self.notes)
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        import pandas as pd

        figures = pd.Series({name: _shown(value) for name, value in self.statistics.items()})
        return (
            f"<p><b>{html.escape(self.title)}</b></p>{self._shown_table().to_html()}"
            f"{figures.to_frame().to_html(header=False)}"
            f"<p>{'<br>'.join(map(html.escape, self.notes))}</p>"
        )

    def _shown_table(self) -> "pd.DataFrame":
        digits = {"t": "{:.2f}".format, "z": "{:.2f}".format, "p_value": _shown_p}
        shown = self.table.copy()
        for name in shown:
            shown[name] = self.table[name].map(digits.get(str(name), _shown))
        return shown


@dataclass(frozen=True, repr=False)
class Test:
    """A chi-square test on `df`, or an F test on `df` and `df_denominator`."""

    __test__ = False  # for pytest, which would collect it

    name: str
    statistic: float
    df: int
    df_denominator: int | None = None

    @property
    def pvalue(self) -> float:
        if self.df_denominator is None:
            return float(special.chdtrc(self.df, self.statistic))
        return float(special.fdtrc(self.df, self.df_denominator, self.statistic))

    def __repr__(self) -> str:
        kind = "chi-square" if self.df_denominator is None else "F"
        df = self.df if self.df_denominator is None else f"{self.df} and {self.df_denominator}"
        p = f"= {_shown_p(self.pvalue)}".replace("= <", "< ")
        return f"{self.name}: {kind} = {self.statistic:.6g} on {df} df, p {p}"


def coefficient_table(
    names: list[str], coefficients: Doubles, errors: Doubles, df: float | None, level: float
) -> "pd.DataFrame":
    """With Student's t on `df`, or without that the normal distribution."""
    import pandas as pd

    if not 0 < checks.finite_number("level", level) < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does, not {level}")
    scores = coefficients / np.where(errors > 0, errors, np.nan)  # an exact fit has no error
    tail = special.ndtr(-abs(scores)) if df is None else special.stdtr(df, -abs(scores))
    reach = special.ndtri((1 + level) / 2) if df is None else special.stdtrit(df, (1 + level) / 2)
    columns = {
        "coef": coefficients,
        "std_error": errors,
        "z" if df is None else "t": scores,
        "p_value": 2 * tail,
        "ci_low": coefficients - reach * errors,
        "ci_high": coefficients + reach * errors,
    }
    return pd.DataFrame(columns, index=names)


def _shown(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"


def _shown_p(value: float) -> str:
    return f"{value:.4f}" if not value < 1e-4 else f"{value:.1e}" if value else "<1e-300"
