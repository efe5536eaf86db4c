"""A copied workbook's new columns may hold names: `predicted` and `assumed_language`."""

import openpyxl
import pytest

from emovote.data.formats.opening import open_table
from emovote.data.formats.xlsx_copy import write_copy


@pytest.mark.parametrize("name", ["eng", "<b>rare</b> & =1+1"])
def test_a_name_is_written_as_text_beside_the_numbers(tmp_path, name):
    book = openpyxl.Workbook()
    book.active.append(["text"])
    book.active.append(["so happy"])
    book.save(tmp_path / "in.xlsx")
    sheet = open_table(tmp_path / "in.xlsx", "in.xlsx", ["text"]).sheet
    write_copy(tmp_path / "out.xlsx", sheet, ["joy", "predicted"], [(2, [1, name])])
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)
    assert rows == [("text", "joy", "predicted"), ("so happy", 1, name)]
