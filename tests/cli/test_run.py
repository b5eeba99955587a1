"""`frontierbolt run`, on a project that knows nothing of frontierbolt."""

import json
import signal
from textwrap import dedent

import pytest

from support.crawls import Command, is_alive, run, until

COMPONENTS = """
    import glob, json, os, time
    from streamparse import Bolt, Spout

    print("this line must not reach Storm's pipe", flush=True)

    class Numbers(Spout):
        outputs = ["number"]

        def initialize(self, conf, context):
            self.unsent = [1]

        def next_tuple(self):
            time.sleep(0.05)
            while self.unsent:
                number = self.unsent.pop()
                self.emit([number], tup_id=str(number))

        def fail(self, tup_id):
            self.logger.info("%s timed out", tup_id)
            self.unsent.append(2)

    class Forgetful(Bolt):
        auto_ack = False

        def initialize(self, conf, context):
            self.crash = conf.get("crash")
            seen = {key: conf.get(key) for key in ("text", "own", "count")}
            with open(name := f"task-{context['taskid']}", "w") as file:
                json.dump(seen | {"env": os.environ.get("GREETING")}, file)
            os.rename(name, f"{name}.json")

        def process(self, tup):
            if tup.values.number == 2 and self.crash:
                while len(glob.glob("task-*.json")) < 2:  # the other task may still be starting
                    time.sleep(0.05)
                raise ValueError("two is too many")
"""
TOPOLOGY = """
    from streamparse import Topology
    from words import Forgetful, Numbers

    class Words(Topology):
        config = {
            "topology.message.timeout.secs": 1,
            "topology.environment": {"GREETING": "hello"},
            "count": 1,
        }
        numbers = Numbers.spec()
        forgetful = Forgetful.spec(
            inputs=[numbers], par={"prod": 9, "local": 2}, config={"own": [1, 2], "none": None}
        )
"""
JAVA_TOPOLOGY = """
    from streamparse import JavaSpout, Topology

    class Java(Topology):
        absent = JavaSpout.spec(full_class_name="org.example.Absent", args_list=[], outputs=["a"])
"""


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "my projé"
    for name, text in {"src/words.py": COMPONENTS, "topologies/words.py": TOPOLOGY}.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(dedent(text))
    return root


@pytest.mark.storm
@pytest.mark.slow
def test_settings_arrive_tuples_time_out_and_a_crash_is_shown(project):
    text = '${user.home} "é" \\ 😀 #: 1e-5'
    settings = ["--set", f"text={text}", "--set", "count=2", "--set", "crash=true"]
    result = run("run", "topologies/words.py", *settings, cwd=project, code=1)

    assert "1 timed out" in result.err
    assert result.err.rstrip().endswith("ValueError: two is too many")
    assert "\tat org." not in result.err
    assert "Halting process" in (project / "logs" / "storm.log").read_text()
    seen = [json.loads(path.read_text()) for path in project.glob("task-*.json")]
    assert seen == [{"text": text, "own": [1, 2], "count": 2, "env": "hello"}] * 2


@pytest.mark.slow
def test_ctrl_c_ends_every_process(project):
    with Command("run", "topologies/words.py", cwd=project) as command:
        command.until(lambda: "1 timed out" in command.err, "the first timeout")
        family = command.descendants()
        command.process.send_signal(signal.SIGINT)
        command.finish(130)
    until(lambda: not any(map(is_alive, family)), "the end of its processes", 30)


@pytest.mark.slow
def test_a_time_limit_ends_it_well(project):
    assert "1 timed out" in run("run", "topologies/words.py", "--time", 20, cwd=project).err


@pytest.mark.slow
def test_an_error_before_the_handshake_is_shown(project):
    with (project / "src" / "words.py").open("a") as file:
        file.write("import sys\nif sys.argv[0].endswith('task.py'):\n    import absent\n")
    result = run("run", "topologies/words.py", cwd=project, code=1)
    assert result.err.rstrip().endswith("No module named 'absent'")


@pytest.mark.slow
def test_a_setting_that_storm_refuses_is_shown(project):
    result = run(
        "run", "topologies/words.py", "--set", "topology.stats.sample.rate=x", cwd=project, code=1
    )
    assert "TOPOLOGY_STATS_SAMPLE_RATE" in result.err
    assert "InvocationTargetException" not in result.err


@pytest.mark.slow
def test_a_java_class_that_is_missing_is_named(project):
    (project / "topologies" / "java.py").write_text(dedent(JAVA_TOPOLOGY))
    result = run("run", "topologies/java.py", cwd=project, code=1)
    assert result.err.rstrip().endswith("ClassNotFoundException: org.example.Absent")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("import absent", "No module named 'absent'"),
        ("x = (", "SyntaxError"),
        ("x = 1", "must define one streamparse Topology, and has 0"),
        (dedent(COMPONENTS) + dedent(TOPOLOGY).replace("from words", "#"), "move it to a module"),
    ],
)
def test_a_file_that_cannot_run_is_refused(project, text, complaint):
    (project / "topologies" / "bad.py").write_text(text)
    assert complaint in run("run", "topologies/bad.py", cwd=project, code=2).err
