"""Test any streamparse component without Java: hosts that play Storm, and a faulty frontier."""

from frontierbolt.testing._bolt import BoltHost
from frontierbolt.testing._host import Emission, WorkerDied
from frontierbolt.testing._spout import SpoutHost

__all__ = ["BoltHost", "Emission", "SpoutHost", "WorkerDied"]
