"""Runs the installed `nearkin` command as a new user would. Usage: main_jobs.py native|numba"""

import csv
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import nearkin as nk

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
COMMAND = Path(sysconfig.get_path("scripts"), "nearkin")


def run(*arguments):
    """The command's output. Without the extension it must warn once, and otherwise never."""
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    warnings = [line for line in done.stderr.splitlines() if "warning" in line.lower()]
    assert len(warnings) == (backend == "numba"), done.stderr
    assert all("C++ extension is missing" in line for line in warnings), done.stderr
    return done.stdout.splitlines()


(backend,) = sys.argv[1:]
assert Path(nk.__file__).is_relative_to(sys.prefix), f"{nk.__file__} is not the installed copy"
assert nk.info().backend == backend

films = csv.DictReader(run("recommend", EXAMPLES / "films.csv", "--for", "Ada", "-n", "3"))
assert [row["item"] for row in films] == ["Arrival", "Casablanca", "Notting Hill"]

loans = EXAMPLES / "loans.csv"
with tempfile.TemporaryDirectory() as folder:
    model = Path(folder, "loans.model")
    run("compare", loans, "--target", "default", "--model", "tree", "--save", model)
    scored = list(csv.DictReader(run("score", model, loans, "--keep", "default")))
commonest = max(sum(row["default"] == label for row in scored) for label in ("yes", "no"))
assert sum(row["prediction"] == row["default"] for row in scored) > commonest

print(f"Python {sys.version.split()[0]}: {nk.info()} recommends films and scores loans")
