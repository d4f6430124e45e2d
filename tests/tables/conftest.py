import pytest

from nearkin.tables.files import open_table


@pytest.fixture
def table_of(tmp_path):
    """Opens a table that holds the given text or bytes."""

    def table_of(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, **options)

    return table_of
