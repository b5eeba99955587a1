"""Regenerate the committed gRPC stubs from protos/, or with --check say whether they are stale."""

import argparse
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = Path("frontierbolt/client/stubs")


def generate() -> dict[str, str]:
    """The stubs' text by file name."""
    plugins = Path(sysconfig.get_path("scripts"))
    with tempfile.TemporaryDirectory() as out:
        # protoc derives Python imports from the .proto's path, so it is shown the file as if
        # it were inside the package.
        subprocess.run(
            [
                *(sys.executable, "-m", "grpc_tools.protoc"),
                f"--proto_path={PACKAGE}=protos",
                f"--plugin={plugins / 'protoc-gen-mypy'}",
                f"--plugin={plugins / 'protoc-gen-mypy_grpc'}",
                f"--python_out={out}",
                f"--grpc_python_out={out}",
                f"--mypy_out=quiet:{out}",
                f"--mypy_grpc_out=quiet:{out}",
                "protos/urlfrontier.proto",
            ],
            cwd=ROOT,
            check=True,
        )
        return {path.name: path.read_text() for path in (out / PACKAGE).iterdir()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing; exit 1 if stale")
    check = parser.parse_args().check

    stale = []
    for name, text in sorted(generate().items()):
        path = ROOT / "src" / PACKAGE / name
        if not check:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            stale.append(name)
    if stale:
        sys.exit(f"Stale stubs: {', '.join(stale)}. Run `python scripts/stubs.py`.")


if __name__ == "__main__":
    main()
