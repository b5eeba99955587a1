"""How Storm words a component's errors, in its log and to Nimbus alike."""

import re

REPORTED = "java.lang.Exception: Shell Process Exception: "  # begins a component's own report
FRAMES = re.compile(r"\n\s*(?:\tat |\t\.\.\. \d+ more).*")
# The process has gone, and Java says only that it could not read from it, or write to it.
CLOSED_PIPE = re.compile("Pipe to subprocess seems to be|IOException: (Broken pipe|Stream closed)")
