"""Measures frontierbolt beside what it competes with. Run `python -m benchmarks --help`."""
