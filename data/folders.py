"""Where thinkin keeps its files, following the XDG variables."""

import os
from pathlib import Path

import platformdirs

_APP = "thinkin"


def config_file() -> Path:
    return platformdirs.user_config_path(_APP) / "config.toml"


def state_folder() -> Path:
    """What the user would miss: the last view, history and bookmarks."""
    return platformdirs.user_state_path(_APP)


def cache_folder() -> Path:
    """What can be computed again. XDG_CACHE_HOME would move the models and the Hub login too."""
    chosen = os.environ.get("THINKIN_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path(_APP)
