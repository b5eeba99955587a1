"""Which CSV cells are guarded against a spreadsheet."""

import csv
import io

import pytest

from frontierbolt.records.export import write_csv

NUMBERS = ["-3.50", "+7", "-.5", "-1,299.50", "-1 299,50 €", "-1.5e-3", "-12%", "-$3", " -3"]
FORMULAS = ["-1+1", "-A1", "=3", "@3", "-3\n=1", "-2-cmd|x!A0", "-", "-1E1(2)", "\uff0d3"]


@pytest.mark.parametrize("text", [*NUMBERS, *FORMULAS])
def test_a_signed_number_is_not_taken_for_a_formula(text):
    file = io.StringIO(newline="")
    write_csv([{"a": text}], file, ["a"], formula_guard=True)
    file.seek(0)
    assert list(csv.reader(file))[1] == [text if text in NUMBERS else f"'{text}"]
