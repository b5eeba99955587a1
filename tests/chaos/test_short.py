import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_each_process_is_killed_once_and_nothing_is_lost():
    script = Path(__file__).with_name("run.py")
    command = [sys.executable, script, "--pages", "3000", "--kills", "8"]
    result = subprocess.run(command, capture_output=True, text=True)
    print(result.stdout)
    assert result.returncode == 0, result.stderr
