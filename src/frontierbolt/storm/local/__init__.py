"""Apache Storm in local mode: finding Java, fetching the jars, and running a topology on them."""

from frontierbolt.storm.local.cluster import LocalStorm
from frontierbolt.storm.local.jvm import Jvm
from frontierbolt.storm.local.log import LogEvent
from frontierbolt.storm.local.prepare import prepare_jvm

__all__ = ["Jvm", "LocalStorm", "LogEvent", "prepare_jvm"]
