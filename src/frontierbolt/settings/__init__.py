"""Settings: dotted keys in the topology's config, parsed once into frozen groups.

Each module defines the groups of one component. The same definitions check values, find typos and
generate the reference, so none of the three can drift.
"""

from frontierbolt.settings.definition import Definition, Group, family, invalid, setting

__all__ = ["Definition", "Group", "family", "invalid", "setting"]
