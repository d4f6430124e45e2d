"""A comparison as one HTML page that needs no other file."""

import base64
import html
import io
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from .. import plot

if TYPE_CHECKING:
    from .result import Comparison

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2630; background: white;
       max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: clamp(1.3rem, 5vw, 2rem); line-height: 1.25 }
h2 { margin-top: 2.5rem; font-size: 1.2rem; border-bottom: 2px solid #1f5f8b }
table { display: inline-block; max-width: 100%; overflow-x: auto; vertical-align: top;
        margin: 0.5rem 2.5rem 1rem 0; border: 0; border-collapse: collapse;
        font-variant-numeric: tabular-nums }
th, td { padding: 0.15rem 0.7rem; border: 0; border-bottom: 1px solid #e1e6ea; text-align: right }
tbody th { text-align: left }
.note { padding: 0.5rem 0.8rem; background: #fdf1f2; border-left: 4px solid #d1495b }
.charts { display: grid; gap: 1rem;
          grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)) }
figure { margin: 0 }
figcaption { font-weight: 600 }
img { width: 100% }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(comparison: "Comparison", title: str) -> str:
    test, validation = comparison.test, comparison.validation
    of_all: dict[str, Callable[..., Any]] = {"The models": comparison.plot}
    of_best: dict[str, Callable[..., Any]] = {"Predicted against actual": test.plot}
    if hasattr(test, "confusion"):
        of_best = {"Confusion matrix": partial(plot.confusion, test)}
    deciles = ""
    if hasattr(test, "roc"):
        deciles = test.lift.to_html(index=False, float_format="{:,.2f}".format)
        winner = {comparison.best_name: test}
        of_all["ROC curves"] = partial(plot.roc, validation)
        of_best["ROC curve"] = partial(plot.roc, winner)
        of_best["Cumulative gains"] = partial(plot.gains, winner)
        of_best["Decile lift"] = partial(plot.lift, winner)
    chosen, tested = (f"<h2>{html.escape(heading)}</h2>" for heading in comparison._headings())
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{html.escape(title)}</title>
<style>{_STYLE}</style>
<h1>{html.escape(title)}</h1>
{comparison._validation_html(chosen)}
{_charts(of_all)}
{tested}
{test._repr_html_()}
{_charts(of_best)}
{deciles}
</html>
"""


def _charts(drawings: dict[str, Callable[..., Any]]) -> str:
    figures = []
    for caption, draw in drawings.items():
        figure, image = Figure((6, 4), layout="constrained"), io.BytesIO()
        draw(ax=figure.subplots())
        figure.savefig(image, format="svg", metadata={"Date": None})
        source = "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
        picture = f'<img alt="{caption}" src="{source}">'
        figures.append(f"<figure><figcaption>{caption}</figcaption>{picture}</figure>")
    return f'<div class="charts">{"".join(figures)}</div>'
