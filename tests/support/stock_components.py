"""Plain streamparse components that do whatever they are told, right or wrong."""

import os
import sys
import time

from streamparse import Bolt, Spout, Stream


def misbehave(component, how):
    match how:
        case "print":
            print("hello", flush=True)
        case "exit":
            os._exit(0)
        case "raise":
            raise ValueError("a bug in user code")
        case "hang":
            time.sleep(60)
        case "metric":
            component.report_metric("pages", 1)
        case "undeclared stream":
            component.emit(["x"], stream="nowhere")
        case "too many values":
            component.emit(["x", "y"])
        case "direct emit":
            component.emit(["x"], direct_task=3)
        case "no command":
            component.send_message({"msg": "hello"})
        case "unknown command":
            component.send_message({"command": "dance"})
        case "extra sync":
            component.send_message({"command": "sync"})
        case "flood stderr":
            sys.stderr.write("x" * 1_000_000)


class ObedientBolt(Bolt):
    outputs = ["value", Stream(["a", "b"], "pairs")]
    config = {"from.class": 1, "overridden": 1}
    auto_ack = auto_fail = False

    def process(self, tup):
        match order := tup.values[0]:
            case "ack":
                self.ack(tup)
            case "fail":
                self.fail(tup)
            case "ack twice":
                self.ack(tup)
                self.ack(tup)
            case "ack then fail":
                self.ack(tup)
                self.fail(tup)
            case "ack a number":
                self.ack(int(tup.id))
            case "ack a heartbeat":
                self.ack(self.read_tuple())
            case "emit after ack":
                self.ack(tup)
                self.emit(["late"])
            case "describe":
                self.emit([{"conf": self.storm_conf, "context": self.context}])
            case "task ids":
                asked = [self.emit([1], need_task_ids=True)]
                asked.append(self.emit([1, 2], stream="pairs", need_task_ids=True))
                self.emit([asked])
            case "talk":
                self.log("a log line")
                self.raise_exception(ValueError())
                print("on stderr", file=sys.stderr, flush=True)
            case "busy but alive":
                for _ in range(15):
                    time.sleep(0.1)
                    self.send_message({"command": "sync"})
                self.ack(tup)
            case _ if tup.stream == "echo":
                self.emit(list(tup.values), stream="pairs")
                self.ack(tup)
            case _:
                misbehave(self, order)

    def process_tick(self, tup):
        self.emit([tup.values[0]])
        self.ack(tup)


class FailsToStart(Bolt):
    def initialize(self, conf, context):
        raise ValueError("no such model")


class CountingSpout(Spout):
    outputs = ["number"]

    def initialize(self, conf, context):
        self.number = 0

    def next_tuple(self):
        misbehave(self, self.storm_conf.get("fault"))
        self.number += 1
        self.emit([self.number], tup_id=("id", self.number), need_task_ids=True)

    def ack(self, tup_id):
        self.log(f"acked {tup_id}")

    def fail(self, tup_id):
        self.emit([-tup_id[1]])
