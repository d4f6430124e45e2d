import pytest


@pytest.fixture(scope="session")
def bank(textbook):
    table = textbook("UniversalBank").drop(columns=["ID", "ZIP Code"])
    return table.drop(columns="Personal Loan"), table["Personal Loan"]
