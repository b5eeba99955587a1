"""Records Java calls as a Flux definition, which the JVM then makes in order.

Flux can construct objects and call their methods, so Python can drive Storm's Java classes with
nothing to compile.
"""

from dataclasses import dataclass
from typing import Any

# Flux keeps the results of static methods only, so other calls go through these.
_METHODS = "org.apache.commons.lang3.reflect.MethodUtils"
_FIELDS = "org.apache.commons.lang3.reflect.FieldUtils"


@dataclass(frozen=True)
class JavaObject:
    """The result of an earlier call."""

    id: str


class JavaCalls:
    def __init__(self) -> None:
        self.components: list[dict[str, Any]] = []

    def new(self, java_class: str, *args: object) -> JavaObject:
        return self._add(className=java_class, constructorArgs=_encode(args))

    def static(self, java_class: str, method: str, *args: object) -> JavaObject:
        return self._add(className=java_class, factory=method, factoryArgs=_encode(args))

    def get(
        self, target: JavaObject, method: str, *args: object, private: bool = False
    ) -> JavaObject:
        """Call a method, which must not return null."""
        return self.static(_METHODS, "invokeMethod", target, private, method, *self._list(args))

    def run(self, target: JavaObject, method: str, *args: object, private: bool = False) -> None:
        """Call a method, and ignore its result."""
        arguments = _encode((target, private, method, *self._list(args)))
        self._add(className=_METHODS, configMethods=[{"name": "invokeMethod", "args": arguments}])

    def run_main(self, java_class: str, *args: str) -> None:
        self._add(className=java_class, configMethods=[{"name": "main", "args": [args]}])

    def field(self, owner: JavaObject | str, name: str) -> JavaObject:
        """Read a private field of an object, or of the class that `owner` names."""
        if isinstance(owner, JavaObject):
            return self.static(_FIELDS, "readField", owner, name, True)
        java_class = self.static("java.lang.Class", "forName", owner)
        return self.static(_FIELDS, "readStaticField", java_class, name, True)

    def _list(self, args: tuple[object, ...]) -> list[object]:
        # Flux refuses an empty list, and resolves references only in a list of nothing else.
        kept = [self.static("java.util.Objects", "requireNonNull", arg) for arg in args]
        return [{"reflist": [each.id for each in kept]}] if kept else []

    def _add(self, **component: object) -> JavaObject:
        result = JavaObject(f"call-{len(self.components)}")
        self.components.append({"id": result.id, **component})
        return result


def _encode(args: tuple[object, ...]) -> list[object]:
    return [{"ref": arg.id} if isinstance(arg, JavaObject) else arg for arg in args]
