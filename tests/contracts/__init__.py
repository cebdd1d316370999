"""Tests of the rules that hold for every operator. Each family's records.py drives them."""

from importlib import import_module
from pathlib import Path

import pytest

RECORDS = [
    record
    for path in sorted(Path(__file__).parents[1].glob("*/records.py"))
    if path.parent.name != "support"
    for record in import_module(f"{path.parent.name}.records").RECORDS
]

for_each_record = pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
