"""Settings: dotted keys in the topology's config, parsed once into frozen groups.

Each module defines the groups of one component. The same definitions are used to check values,
find typos and generate docs/settings.md.
"""

from frontierbolt.settings.definition import Group, Setting, family, invalid, setting

__all__ = ["Group", "Setting", "family", "invalid", "setting"]
