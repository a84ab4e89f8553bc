"""One CSV file gives the same fields as a table of settings, as a data room's table and as a document."""

import csv

import pytest

from tieout.adapters.dataroom.tables import load_table
from tieout.adapters.tasks.tables import read_table
from tieout.domain.delimited import DELIMITERS
from tieout.domain.errors import BadInput
from tieout.graders.documents.plain import read_plain

ROWS = [["name", "close"], ["Avocet, Inc.", "10,5"], ["Heron; Ibis", "7,25"]]


@pytest.mark.parametrize("delimiter", DELIMITERS)
def test_each_reader_finds_the_same_fields(tmp_path, delimiter):
    with (path := tmp_path / "a.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(ROWS)
    assert [list(row.cells.values()) for row in read_table(path, ["name"], {})] == ROWS[1:]
    assert load_table(path.name, path) == (ROWS[0], ROWS[1:])
    assert [[cell.text for cell in row.cells] for row in read_plain("table", path.read_bytes()).tables[0]] == ROWS


def test_a_single_column_is_not_split_at_a_sign_that_its_header_lacks(tmp_path):
    (path := tmp_path / "a.csv").write_text("name\na;b\nc;d\n")
    assert [row.cells for row in read_table(path, ["name"], {})] == [{"name": "a;b"}, {"name": "c;d"}]
    assert load_table(path.name, path).rows == [["a;b"], ["c;d"]]


def test_a_stray_quote_mark_is_refused_with_its_line(tmp_path):
    (path := tmp_path / "a.csv").write_text('name,size\npipe,"5" wide\nrod,2\n')
    with pytest.raises(BadInput, match="a quote mark is out of place by line 2"):
        read_table(path, ["name"], {})
