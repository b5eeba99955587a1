"""A coverage-guided fuzzer for the reader and robots.txt, with the checks in documents.py.

    pip install atheris
    PYTHONPATH=tests python -P tests/parse/fuzz.py CORPUS_FOLDER -max_total_time=600

An input's first byte chooses the kind of document. Further arguments go to libFuzzer.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["frontierbolt", "w3lib"]):
    from frontierbolt.parse import child

    # Coverage is only seen in this process. The modules imported below take the replacement.
    child.call_in_child = lambda function, task, **limits: in_this_process(function, task)
    from frontierbolt.parse import fields, markdown, pdf  # noqa: F401 (to instrument them)
    from parse.documents import ROBOTS, SAMPLES, read_robots, reader_for

from frontierbolt.parse.errors import PageError

READERS = [*map(reader_for, SAMPLES.values()), read_robots]
BODIES = [*(sample.body for sample in SAMPLES.values()), ROBOTS]


def in_this_process(function, task):
    try:
        return function()
    except PageError:
        raise
    except Exception as error:
        raise PageError(f"{task} failed: {error}") from error


def read(data):
    if data:
        READERS[data[0] % len(READERS)](data[1:])


if __name__ == "__main__":
    corpus = Path(sys.argv[1])
    corpus.mkdir(exist_ok=True)
    for number, body in enumerate(BODIES):
        (corpus / f"sample-{number}").write_bytes(bytes([number]) + body)
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
