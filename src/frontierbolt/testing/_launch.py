"""The script that a hosted process runs: `streamparse_run`, for a class in any file.

Test runners import test modules under names that another process cannot resolve, so this loads
the file when the name fails. It imports nothing of frontierbolt, to add nothing to the component.
"""

import importlib.util
import sys

import streamparse.run


def importable(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except ImportError:
        return False


def main(module_name: str, class_name: str, path: str) -> None:
    if module_name == "__main__":
        module_name = "__hosted__"  # or the script's own main block would run again
    if not importable(module_name):
        spec = importlib.util.spec_from_file_location(module_name, path)
        assert spec and spec.loader
        sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    sys.argv = ["streamparse_run", f"{module_name}.{class_name}"]
    streamparse.run.main()


if __name__ == "__main__":
    main(*sys.argv[1:])
