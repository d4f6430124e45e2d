import csv
import io

import pytest

from nearkin.cli import main


@pytest.fixture
def run(capsys):
    """Runs a command, and gives the rows that it printed."""

    def run(*arguments):
        main([str(argument) for argument in arguments])
        return list(csv.reader(io.StringIO(capsys.readouterr().out, newline="")))

    return run
