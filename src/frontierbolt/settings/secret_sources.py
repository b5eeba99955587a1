"""Reads settings that are kept out of the topology's config, which Storm stores and shows."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from frontierbolt.errors import SettingsError
from frontierbolt.settings.storm import StormSettings

SECRETS_VARIABLE = "FRONTIERBOLT_SECRETS"
# `submit` lists here the keys that it has kept out of the config.
NEEDED_SECRETS = "topology.frontierbolt.secrets"


def read_secrets(conf: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings in `frontierbolt.secrets.file`, overridden by the environment's."""
    secrets: dict[str, Any] = {}
    if path := StormSettings.read(conf).secrets_file:
        from frontierbolt.settings.files import read_config_file  # YAML is slow to import

        secrets |= read_config_file(Path(path).expanduser()).values
    try:
        secrets |= dict(json.loads(os.environ.get(SECRETS_VARIABLE) or "{}"))
    except (TypeError, ValueError):
        raise SettingsError(
            f'{SECRETS_VARIABLE} must be a JSON object, such as {{"http.proxy.pass": "..."}}'
        ) from None
    if missing := [key for key in conf.get(NEEDED_SECRETS) or () if key not in secrets]:
        raise SettingsError(f"the worker's {path} lacks {', '.join(missing)}: add it there")
    return secrets
