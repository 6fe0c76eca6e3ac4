"""Pieces that are surveyed apart read as the table does whole."""

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from penchant.tables.reader import open_table
from penchant_models.errors import BadInput

NUMBERS = ["1", "20", "007", "1.5", "2,5", "1,234", "?", "yes", ""]
DATES = ["01/02/2027", "13/02/2027", "02/13/2027", "2027-02-01", "soon", ""]
pieces = st.sampled_from([NUMBERS, DATES]).flatmap(
    lambda cells: st.lists(st.lists(st.sampled_from(cells), min_size=1, max_size=3), min_size=2, max_size=3)
)


def outcome(read):
    try:
        return read()
    except BadInput:
        return None


@settings(max_examples=30)
@given(pieces, st.sampled_from(["auto", "number", "measure", "date"]))
def test_the_same_types_or_a_refusal_of_both(tmp_path_factory, files, asked):
    folder = tmp_path_factory.mktemp("pieces")
    for number, cells in enumerate(files):
        pl.DataFrame({"value": cells}).write_parquet(folder / f"{number}.parquet")
    whole = outcome(lambda: open_table(str(folder)).read({"value": asked}))
    apart = outcome(lambda: pl.concat(read() for read in open_table(str(folder)).partitions({"value": asked})))
    if whole is None:
        assert apart is None
    else:
        assert_frame_equal(apart, whole)
