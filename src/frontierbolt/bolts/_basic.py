"""A base class for a user's own bolt, above all one that sits between Java bolts."""

from collections.abc import Iterable
from typing import Any

from streamparse import Tuple

from frontierbolt.storm.bolt import LoopBolt


class BasicBolt(LoopBolt):
    """Anchors what `process` emits to its tuple, and then acks the tuple. If it raises, it fails.

    Unlike in a stock streamparse bolt, a Java `byte[]` is `bytes`, and neither `print`, an
    exception nor a slow `initialize` kills the worker.
    """

    _anchors: tuple[Tuple, ...] = ()

    def emit(  # type: ignore[override]  # as pystorm's Bolt differs from its Component
        self,
        tup: list[Any] | tuple[Any, ...],
        stream: str | None = None,
        anchors: Iterable[Tuple | str] | None = None,
        **options: Any,
    ) -> Any:
        return super().emit(tup, stream, self._anchors if anchors is None else anchors, **options)

    def _process(self, tup: Tuple) -> None:
        self._anchors = (tup,)  # it is no anchor once it is settled
        super()._process(tup)
        self.ack(tup)
