"""`instructions=`, `skills=` and `mcp_servers=`: from what the user typed to a part of the entry."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlsplit

import yaml
from pydantic import BeforeValidator, Field

from harness.errors import BadInput
from harness.schema import Strict, parse
from harness.tasks.mcp_servers import NAME, mcp_server
from harness.tasks.task import McpServer
from harness.tasks.text_files import read_text
from harness.tasks.typed_yaml import YamlFile

Notion = Literal["instructions", "skills", "mcp_servers"]
SKILL_FILE = "SKILL.md"
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)\n---", re.DOTALL)
_SKILL_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_CREDENTIAL = re.compile(
    r"(^|[-_])(auth|authorization|(api)?key|sig|jwt)$|(token|secret|password|cookie|signature)$",
    re.IGNORECASE,
)


class Extensions(Strict):
    instructions: Path | None = None
    skills: dict[str, Path] = Field(default_factory=dict)  # each one's folder, by its name
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)

    @property
    def given(self) -> dict[str, str]:
        """What it holds, by setting, in a few words."""
        words = {
            "instructions": self.instructions.name if self.instructions else "",
            "skills": ",".join(self.skills),
            "mcp_servers": ",".join(self.mcp_servers),
        }
        return {setting: text for setting, text in words.items() if text}


# On the command line a port is a number. Other numbers may have lost digits, as 1.10 would.
Word = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class ServerKeys(Strict):
    """As in the `.mcp.json` of most agents."""

    transport: str | None = Field(None, alias="type")
    command: str | None = None
    args: list[Word] = Field(default_factory=list)
    env: dict[str, Word] = Field(default_factory=dict)
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    files: Path | None = None


def load_extensions(instructions: Path | None, skills: list[str], mcp_servers: object) -> Extensions:
    if instructions and not read_text(instructions := instructions.expanduser().resolve()).strip():
        raise BadInput(f"instructions: {instructions} is empty. For none, write instructions=null")
    found: dict[str, Path] = {}
    for folder in (folder for path in skills for folder in _skill_folders(Path(path).expanduser().resolve())):
        if found.setdefault(name := _skill_name(folder / SKILL_FILE), folder) != folder:
            raise BadInput(f"skills: two are called {name}: {found[name]} and {folder}")
    servers = dict(_servers(mcp_servers, Path.cwd(), "mcp_servers"))
    return Extensions(
        instructions=instructions,
        skills=dict(sorted(found.items())),
        mcp_servers=dict(sorted(servers.items())),
    )


def _skill_folders(path: Path) -> list[Path]:
    path = path.parent if path.name == SKILL_FILE else path
    files = [path / SKILL_FILE] if (path / SKILL_FILE).is_file() else sorted(path.glob(f"*/{SKILL_FILE}"))
    if not files:
        raise BadInput(f"skills: {path} is neither a folder with a {SKILL_FILE} nor a folder of such folders")
    return [file.parent.resolve() for file in files]


def _skill_name(file: Path) -> str:
    """Agents pass over a malformed skill in silence, which would make an ablation measure nothing."""
    found = _FRONT_MATTER.match(read_text(file))
    try:
        keys = yaml.safe_load(found[1]) if found else None
    except yaml.YAMLError as error:
        raise BadInput(f"{file}: its front matter is not valid YAML: {error}") from None
    if not (
        isinstance(keys, dict) and all(isinstance(keys.get(key), str) for key in ("name", "description"))
    ):
        raise BadInput(f"{file} must begin with a `name:` and a `description:` between two lines of ---")
    if not _SKILL_NAME.fullmatch(name := str(keys["name"])) or len(name) > 64:
        raise BadInput(f"{file}: the name '{name}' must be at most 64 lower-case letters, digits and hyphens")
    return name


def _servers(given: Any, base: Path, source: str) -> Iterator[tuple[str, McpServer]]:
    """From a mapping by name, a file that holds one, or a list of files and of servers with a `name`."""
    match given:
        case None:
            return
        case str():
            file = (base / Path(given).expanduser()).resolve()
            by_name = dict[str, ServerKeys | None]
            shape = dict[str, dict[str, ServerKeys | None]] if "mcpServers" in read_text(file) else by_name
            if not isinstance(content := YamlFile(file).read(shape), dict):
                raise BadInput(f"{file}: expected a mapping of servers by name")
            yield from _servers(content, file.parent, str(file))
        case list():
            for item in given:
                yield from _servers(item, base, source)
        case {"mcpServers": dict(servers)}:
            yield from _servers(servers, base, source)
        case {"name": str(name), **rest}:
            yield from _servers({name: rest}, base, source)
        case dict():
            for name, keys in given.items():
                if not NAME.fullmatch(str(name)):
                    raise BadInput(f"{source}: '{name}' must be at most 40 letters, digits, - and _")
                if keys is not None:
                    yield (
                        str(name),
                        _server(parse(ServerKeys, keys, f"{source}: {name}"), base, f"{source}: {name}"),
                    )
        case _:
            raise BadInput(f"{source}: expected a file, or a mapping of servers by name")


def _server(keys: ServerKeys, base: Path, source: str) -> McpServer:
    url = urlsplit(keys.url or "")
    words = [part for word in keys.args for part in word.split("=", 1)]
    options = [(name, value) for name, value in pairwise(words) if name[:1] == "-" and value[:1] != "-"]
    for name, value in [*keys.env.items(), *keys.headers.items(), *parse_qsl(url.query), *options]:
        if _CREDENTIAL.search(name) and value and "${" not in value:
            raise BadInput(
                f"{source}: {name} would be saved with the results. "
                "Write ${VARIABLE} in place of the secret, and set allow_env=[VARIABLE]"
            )
    if "@" in url.netloc:
        raise BadInput(f"{source}: a url takes no login. Send it in `headers`.")
    if (files := keys.files and (base / keys.files.expanduser()).resolve()) and not files.exists():
        raise BadInput(f"{source}: files: {files} does not exist")
    usual = "stdio" if not keys.url else "sse" if url.path.rstrip("/").endswith("/sse") else "http"
    values = {"transport": keys.transport or usual, "files": files}
    return mcp_server(keys.model_dump() | values, source, expand=("command", "args", "env", "url", "headers"))
