"""The user's config file."""

import msgspec

from thinkin.data.errors import InputError
from thinkin.data.files import read_toml
from thinkin.data.folders import config_file
from thinkin.data.presets import ALIASES, PRESETS, Preset


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    aliases: dict[str, str] = {}
    presets: dict[str, Preset] = {}
    keys: dict[str, str] = {}
    prompt_files: tuple[str, ...] = ()

    def preset(self, name: str) -> Preset:
        if name not in self.presets:
            raise InputError(
                f"There is no preset {name!r}. Choose one of {', '.join(self.presets)}, "
                f"or define it in {config_file()}."
            )
        return self.presets[name]


def read_config() -> Config:
    """The built-in aliases and presets, with the user's laid over them."""
    path = config_file()
    try:
        own = msgspec.convert(read_toml(path) if path.exists() else {}, Config)
    except InputError:
        raise
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}. Correct the file or remove it.") from error
    return msgspec.structs.replace(
        own, aliases=ALIASES | own.aliases, presets=PRESETS | own.presets
    )
