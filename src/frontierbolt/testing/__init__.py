"""Tools for testing any streamparse component without Java, and a frontier with faults."""

from frontierbolt.testing._bolt import BoltHost
from frontierbolt.testing._frontier import Message, ScriptedFrontier
from frontierbolt.testing._host import Emission, WorkerDied
from frontierbolt.testing._spout import SpoutHost
from frontierbolt.testing._store import Item

__all__ = ["BoltHost", "Emission", "Item", "Message", "ScriptedFrontier", "SpoutHost", "WorkerDied"]
