"""Apache Storm in local mode: finding Java, fetching the jars, and running a topology on them."""

from frontierbolt.storm.local.cluster import LocalStorm
from frontierbolt.storm.local.jvm import Jvm
from frontierbolt.storm.local.log import Event
from frontierbolt.storm.local.prepare import prepare_jvm

__all__ = ["Event", "Jvm", "LocalStorm", "prepare_jvm"]
