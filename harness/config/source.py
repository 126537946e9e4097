"""Hands config files to Hydra with their shell text and prose kept away from interpolation.

OmegaConf refuses `${x:=y}` on sight and replaces `${name}` in silence. So a suite file never reaches it,
only its path does, and in agents and prompts `${` travels as a private-use character.
"""

from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from harness.config.settings import Job
from harness.errors import BadInput
from harness.schema import Expected
from harness.tasks.text_files import read_text
from harness.tasks.typed_yaml import YamlFile

LITERAL_KEYS = ("agent", "prompts", "mcp_servers")
OPENING, STAND_IN = "${", "\ue000"


class LiteralSource(FileConfigSource):
    @staticmethod
    def scheme() -> str:
        return "literal"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        group = config_path.partition("/")[0]
        header = self._get_header_dict("" if group == "suite" else read_text(path))
        content = {"file": str(path)} if group == "suite" else _read(path, config_path, header.get("package"))
        if not isinstance(content, dict):
            raise BadInput(f"{path}: expected a mapping of keys to values")
        for key in content:
            if group in LITERAL_KEYS or key in LITERAL_KEYS:
                content[key] = swap(content[key], OPENING, STAND_IN)
        return ConfigResult(
            self.provider, f"{self.scheme()}://{self.path}", OmegaConf.create(content), header
        )


def _read(path: Path, config_path: str, package: str | None) -> Any:
    """With the types of the settings that the file fills."""
    groups = config_path.split("/")[:-1]
    place = (
        groups if package in (None, "_group_") else [key for key in package.split(".") if key != "_global_"]
    )
    # A loose file with no defaults of its own can be mounted anywhere, by `- file@place`.
    is_placed = bool(groups or package) or "defaults:" in read_text(path)
    return YamlFile(path).read(Expected.of(Job).at(*place), known_keys_only=is_placed) or {}


def swap(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: swap(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [swap(item, old, new) for item in value]
    return value.replace(old, new) if isinstance(value, str) else value
