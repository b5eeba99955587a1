"""Python bolts for a topology whose other bolts are in Java."""

from streamparse import Bolt

from frontierbolt import Status
from frontierbolt.bolts import BasicBolt, StatusUpdaterBolt
from frontierbolt.storm import serializer


class StockRelay(Bolt):
    outputs = ("url", "content", "metadata", "text")

    def process(self, tup):
        self.emit(list(tup.values))


class Reviser(BasicBolt):
    outputs = ("url", "metadata", "status", "digest", "scores")

    def process(self, tup):
        url, metadata, status = tup.values
        if status == Status.DISCOVERED:
            metadata |= {"bare": "value", "number": [3], "nothing": None}
            self.emit([url, metadata, Status.ERROR, b"\x00\xff", {"pi": [0.1 + 0.2]}])


class OftenReportingUpdater(StatusUpdaterBolt):
    def run(self):
        serializer.PERIODS.update(dict.fromkeys(serializer.PERIODS, 1))
        super().run()


class Fussy(BasicBolt):
    outputs = ("word",)

    def process(self, tup):
        print("not a frame")
        self.emit([tup.values.word.upper()])
