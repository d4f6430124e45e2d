import pytest
from loans import LOANS

import nearkin as nk


@pytest.fixture(scope="session")
def result():
    return nk.compare(LOANS, "default", random_state=0)
