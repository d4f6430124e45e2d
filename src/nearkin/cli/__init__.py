"""The `nearkin` command."""

import os
import sys
import warnings
from importlib.metadata import version
from typing import NoReturn

from cyclopts import App, CycloptsError

from . import baskets, recommenders, tables


def main(arguments: list[str] | None = None) -> None:
    """Run one command. A warning or an error is one line on standard error."""
    app = App(
        name="nearkin",
        help="Recommendations, predictive models and association rules, from a file.",
        version=lambda: version("nearkin"),
        result_action="return_value",
    )
    for command in (
        recommenders.recommend,
        recommenders.similar,
        recommenders.evaluate,
        tables.compare,
        tables.score,
        baskets.rules,
    ):
        app.command(command)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            app(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        _fail(error, status=2)
    except BrokenPipeError:  # as in `nearkin ... | head`; Python's last flush must not fail too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (OSError, TypeError, ValueError) as error:
        _fail(error, status=1)
    except MemoryError:
        _fail("out of memory", status=1)
    except KeyboardInterrupt:
        sys.exit(130)


def _say(kind: str, message: object) -> None:
    print(f"nearkin: {kind}:", *str(message).split(), file=sys.stderr)


def _fail(message: object, status: int) -> NoReturn:
    _say("error", message)
    sys.exit(status)
