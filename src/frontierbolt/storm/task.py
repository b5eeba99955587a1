"""The program that runs a Python component in local mode: `streamparse_run`, after the import."""

import gc
import sys
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path


def main() -> None:
    module, _, name = sys.argv[-1].split()[-1].rpartition(".")
    sys.path.append(str(Path.cwd()))  # as streamparse does
    gc.disable()  # imports make little garbage, and looking for it would take a sixth of their time
    streamparse = import_module("streamparse.run")  # first, since it keeps `sys.stdout`
    with redirect_stdout(sys.stderr):  # standard output carries Storm's protocol
        getattr(import_module(module), name)
    gc.enable()
    streamparse.main()


if __name__ == "__main__":
    main()
