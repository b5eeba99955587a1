"""The fields that `--field`, `--each` and `--json-ld` add to a record. Start at `select.py`."""
