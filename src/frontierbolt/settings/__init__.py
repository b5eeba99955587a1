"""Settings: dotted keys in the topology's config, parsed once into frozen groups.

Each module defines the groups of one component. The same definitions are used to check values,
find typos and generate docs/settings.md.
"""

from frontierbolt.settings.definition import Definition, Group, family, invalid, setting

__all__ = ["Definition", "Group", "family", "invalid", "setting"]
