import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that the project does not ship."""
    folder = os.environ.get("NEARKIN_TEST_DATA")
    if not folder:
        pytest.skip("NEARKIN_TEST_DATA does not name the folder of public data sets")
    return Path(folder)
