"""Writes the table of fields in docs/pages.md from the schema. With --check, only compares."""

import argparse
import re
import sys
from pathlib import Path

from frontierbolt.schema import FIELDS, RecordField, User

PAGE = Path(__file__).parents[1] / "docs" / "pages.md"

HEADER = "| Field | Type | Present | Value | You may |\n"
USES = {User.NOTHING: "", User.REPLACE: "replace it", User.REUSE: "reuse the name"}


def row(field: RecordField) -> str:
    cells = [f"`{field.name}`", field.type, field.present, field.meaning, USES[field.user]]
    return f"| {' | '.join(cells)} |\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="exit 1 if the page is out of date")
    before, _, rest = (old := PAGE.read_text(encoding="utf-8")).partition(HEADER)
    table = HEADER + "|---|---|---|---|---|\n" + "".join(map(row, FIELDS.values()))
    new = before + table + re.sub(r"\A(\|.*\n)*", "", rest)
    if not parser.parse_args().check:
        PAGE.write_text(new, encoding="utf-8")
    elif new != old:
        sys.exit(f"{PAGE} is out of date: run `python scripts/record_reference.py`")


if __name__ == "__main__":
    main()
