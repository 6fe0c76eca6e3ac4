import pytest

from penchant.domain.reading import ReadOptions
from penchant.tables.reader import open_table


@pytest.fixture
def table_of(tmp_path):
    """`table_of(content, **options)` opens a file with that text or those bytes."""

    def save_and_open(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(str(tmp_path / name), ReadOptions(**options))

    return save_and_open


@pytest.fixture
def small_blocks(monkeypatch):
    """A file of a few kB is read in many batches, and is too large to hold while its schema is settled."""
    monkeypatch.setattr("penchant.tables.formats.text.BLOCK_BYTES", 200)
    monkeypatch.setattr("penchant.tables.formats.delimited.PIECE_BYTES", 500)
    monkeypatch.setattr("penchant.tables.table.HELD_BYTES", 1_000)
