"""A Nimbus that speaks real Thrift and runs nothing."""

import json
import socket
import threading
from contextlib import suppress

from streamparse.thrift import storm_thrift as thrift
from thriftpy2.protocol import TBinaryProtocolFactory
from thriftpy2.server import TThreadedServer
from thriftpy2.thrift import TProcessor
from thriftpy2.transport import TFramedTransportFactory, TSocket

FAILURE = "the worker is made of cardboard"


class FakeNimbus:
    """It has two slots. Every topology that it is sent fails at once, with `FAILURE`."""

    def __init__(self):
        self.configs = {}  # of the topologies that it has now, by name
        self.config = self.definition = None  # of the last submission
        self.jar = bytearray()
        self.on_submit = lambda: None
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def _serve(self):
        server = TThreadedServer(
            TProcessor(thrift.Nimbus, self),
            None,
            iprot_factory=TBinaryProtocolFactory(),
            itrans_factory=TFramedTransportFactory(),
        )
        with suppress(OSError):
            while True:
                server.handle(TSocket(sock=self._socket.accept()[0]))

    def getClusterInfo(self):
        topologies = [thrift.TopologySummary(n, n, 1, 1, 1, 0, "ACTIVE") for n in self.configs]
        return thrift.ClusterSummary(
            [thrift.SupervisorSummary("w1", 0, 2, 0, "w1")], 0, topologies, []
        )

    def beginFileUpload(self):
        self.jar.clear()
        return "inbox"

    def uploadChunk(self, location, chunk):
        self.jar += chunk

    def finishFileUpload(self, location):
        pass

    def submitTopology(self, name, location, config, definition):
        self.config = self.configs[name] = json.loads(config)
        self.definition = definition
        self.on_submit()

    def getTopologyConf(self, name):
        return json.dumps(self.configs[name])

    def getTopologyInfo(self, name):
        trace = f"java.lang.RuntimeException: {FAILURE}\n\tat org.apache.storm.Any(Any.java:1)"
        errors = {"fetcher": [thrift.ErrorInfo(trace, 0, "w1", 6700)]}
        return thrift.TopologyInfo(name, name, 0, [], "ACTIVE", errors)

    def deactivate(self, name):
        pass

    def killTopologyWithOpts(self, name, options):
        del self.configs[name]
