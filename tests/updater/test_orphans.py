"""When the JVM is killed, a component gets no signal. It must leave all the same."""

import psutil
import pytest

from frontierbolt.bolts import StatusUpdaterBolt
from frontierbolt.spouts import FrontierSpout
from frontierbolt.testing._process import ShellProcess, encode
from support.components import WINDOW, eventually

FIELDS = {"source": {"default": ["url", "metadata", "status"]}}
PAGE = {"id": "1", "comp": "source", "stream": "default", "task": 2}
PAGE["tuple"] = ["http://a.test/", {}, "FETCHED"]


@pytest.mark.parametrize(
    ("component", "window", "frame"),
    [
        pytest.param(StatusUpdaterBolt, 10, PAGE, id="a reading bolt"),
        pytest.param(StatusUpdaterBolt, 1, PAGE, id="a blocked bolt"),
        pytest.param(FrontierSpout, 10, {"command": "activate"}, id="a spout"),
    ],
)
def test_closed_pipes_end_the_process(scripted, component, window, frame):
    scripted.script = None
    conf = {"urlfrontier.address": scripted.address, WINDOW: window}
    context = {"taskid": 1, "componentid": "orphan", "source->stream->fields": FIELDS}
    process = ShellProcess(component)
    try:
        process.write(encode({"conf": conf, "context": context, "pidDir": process.pid_dir}))
        process.write(encode(frame))
        eventually(lambda: scripted.calls)
        process.release()
        eventually(lambda: psutil.Process(process.pid).status() == psutil.STATUS_ZOMBIE)
    finally:
        process.stop()
