"""The yardstick for the bolt: the least that an ordinary streamparse bolt can do."""

from streamparse import Bolt


class StockBolt(Bolt):
    def process(self, tup):
        """Nothing: streamparse acks the tuple afterwards."""
