"""Tests of the rules that hold for every operator. The families' `RECORDS` drive them."""

from importlib import import_module
from pathlib import Path

import pytest

RECORDS = [
    record
    for path in sorted(Path(__file__).parents[1].glob("*/*.py"))
    if path.parent.name != "contracts" and "\nRECORDS = " in path.read_text()
    for record in import_module(f"{path.parent.name}.{path.stem}").RECORDS
]

for_each_record = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
