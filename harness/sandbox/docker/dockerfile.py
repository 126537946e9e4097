"""A Dockerfile as it is sent to the engine: with the user's base images and certificates worked in."""

import fnmatch
import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.sandbox.docker import certificates
from harness.snapshots.tree import Tree, text_file
from harness.tasks.build import BuildSettings

OURS = ".harness"  # a folder that is added to the context
ORIGINAL = f"{OURS}/context"  # the context as its author made it, for what would otherwise copy ours too
IGNORE_FILE = ".dockerignore"
BUNDLE = "/usr/local/share/harness-ca.pem"
HEREDOC = re.compile(r"""(?<![^\s\d])<<(-?)(["']?)([A-Za-z_][\w.-]*)\2""")
QUOTED = re.compile(r"""(?<![<-])("(?:\\.|[^"\\])*"|'[^']*')|<<-?(["'])[\w.-]+\2""")
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)")
DIRECTIVE = re.compile(r"#\s*(syntax|escape|check)\s*=\s*(\S+)", re.IGNORECASE)
# The engine has this built in, so it needs no registry.
STOCK_SYNTAX = re.compile(r"(docker\.io/)?docker/dockerfile(:[\d.]+|:latest)?(@\S+)?")


class Heredoc(NamedTuple):
    name: str
    quoted: bool
    body: str
    typed: str  # with its indentation and its closing line


class Instruction(NamedTuple):
    word: str
    flags: list[str]
    rest: str
    heredocs: list[Heredoc]

    def __str__(self) -> str:
        line = " ".join([self.word, *self.flags, self.rest])
        return "\n".join([line, *(heredoc.typed for heredoc in self.heredocs)])


@dataclass
class Recipe:
    lines: list[str] = field(default_factory=list)
    images: list[str] = field(default_factory=list)  # that it starts from or copies out of
    platforms: dict[str, str] = field(default_factory=dict)  # of those images that name one
    files: Tree = field(default_factory=dict)  # to add to the context
    arguments: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None  # the stage to build. None: the last

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def add_file(self, data: bytes) -> str:
        path = f"{OURS}/{len(self.files)}"
        self.files[path] = text_file(data)
        return path


@dataclass(eq=False)
class _Stage:
    name: str
    sources: list["str | _Stage"] = field(default_factory=list)  # images and earlier stages

    def images(self) -> Iterator[str]:
        for source in self.sources:
            yield from [source] if isinstance(source, str) else source.images()


def adapt(
    text: str,
    settings: BuildSettings,
    *,
    modern: bool,
    arguments: Mapping[str, str] | None = None,
    target: str | None = None,
) -> Recipe:
    """An engine that is not `modern` lacks heredocs and `--link`, so those are spelt the old way."""
    recipe, lines = Recipe(arguments=arguments or {}, target=target), text.split("\n")
    escape = "\\"
    while lines and (directive := DIRECTIVE.match(lines[0])):
        name, value = directive[1].lower(), directive[2]
        del lines[0]
        if name == "escape":
            recipe.lines.append(f"# escape={(escape := value)}")
        elif name == "syntax" and not STOCK_SYNTAX.fullmatch(value):
            recipe.images.append(settings.image_for(value))
            recipe.lines.append(f"# syntax={recipe.images[-1]}")
    variables: dict[str, str] = {}
    stages: list[_Stage] = []

    def source(typed: str) -> str:
        name = VARIABLE.sub(lambda found: variables.get(found[1] or found[3]) or found[2] or found[0], typed)
        for number, earlier in enumerate(stages[:-1]):
            if name.lower() in (earlier.name, str(number)):
                if earlier not in stages[-1].sources:
                    stages[-1].sources.append(earlier)
                return typed
        if name == "scratch" or name.isdecimal() or "$" in name or not stages:
            return typed
        stages[-1].sources.append(image := settings.image_for(name))
        return image

    for step in _instructions(iter(lines), escape):
        flags = [re.sub(r"(?<=[-,=]from=)[^,]+", lambda found: source(found[0]), flag) for flag in step.flags]
        step = step._replace(flags=[flag for flag in flags if modern or not flag.startswith("--link")])
        step = _from_the_original(step)
        if step.word == "ARG" and not stages:
            for name, default in re.findall(r"(\w+)(?:=(\S*))?", step.rest):
                variables[name] = recipe.arguments.get(name, default.strip("\"'"))
        elif step.word == "FROM" and step.rest:
            parent, *alias = step.rest.split()
            stages.append(_Stage(alias[-1].lower() if alias else ""))
            step = step._replace(rest=" ".join([parent := source(parent), *alias]))
            if platform := re.search(r"--platform=([\w/]+)", str(step)):
                recipe.platforms[parent] = platform[1]
        elif step.heredocs and not modern:
            step = _without_heredocs(step, recipe)
        recipe.lines.append(str(step))
        if step.word == "FROM" and settings.ca_certificates:
            recipe.lines += _trust(recipe.add_file(certificates.bundle(settings.ca_certificates)), recipe)
    # A stage that the result does not need is never built, so its images need not exist.
    for final in [stage for stage in stages if not target or stage.name == target.lower()][-1:]:
        recipe.images += dict.fromkeys(final.images())
    return recipe


def _from_the_original(step: Instruction) -> Instruction:
    """The recipe travels in the context, where BuildKit hides nothing from `COPY . .` and its like."""

    def path(typed: str) -> str:
        inside = posixpath.normpath("/" + typed.replace('"', "")).strip("/")
        first = inside.partition("/")[0] or "*"
        if any(fnmatch.fnmatchcase(name, first) for name in (OURS, IGNORE_FILE)):
            return f"{ORIGINAL}/./{inside}"  # `--parents` keeps only what follows the dot.
        return f"{ORIGINAL}/./{typed}" if step.word != "ADD" and typed.startswith("$") else typed

    def mount(flag: str) -> str:
        options = dict(option.partition("=")[::2] for option in flag.removeprefix("--mount=").split(","))
        if not flag.startswith("--mount=") or options.get("type", "bind") != "bind" or "from" in options:
            return flag
        typed = options.get("source") or options.get("src") or "."
        return flag if path(typed) == typed else f"{flag},source={path(typed)}"  # The last one counts.

    if step.word not in ("COPY", "ADD") or any(flag.startswith("--from=") for flag in step.flags):
        return step._replace(flags=[mount(flag) for flag in step.flags])
    try:
        *sources, target = json.loads(step.rest)
        return step._replace(rest=json.dumps([*map(path, sources), target], ensure_ascii=False))
    except (ValueError, TypeError, AttributeError):
        return step._replace(rest=re.sub(r"\S+(?=\s+\S)", lambda found: path(found[0]), step.rest))


def _trust(bundle: str, recipe: Recipe) -> list[str]:
    """Nothing is run, so it works in any image and as any user."""
    for_apt = recipe.add_file(f'Acquire::https::CAInfo "{BUNDLE}";\n'.encode())
    variables = " ".join(f"{name}={path}" for name, path in certificates.trusting(BUNDLE).items())
    return [f"COPY {bundle} {BUNDLE}", f"COPY {for_apt} /etc/apt/apt.conf.d/99harness-ca", f"ENV {variables}"]


def _instructions(lines: Iterator[str], escape: str) -> Iterator[Instruction]:
    text = ""
    for line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if line.rstrip().endswith(escape):
            text += line.rstrip()[:-1]
            continue
        yield _instruction(text + line, lines)
        text = ""
    if text.strip():
        yield _instruction(text, lines)


def _instruction(text: str, following: Iterator[str]) -> Instruction:
    parts = re.fullmatch(r"\s*(\S+)((?:\s+--\S+)*)\s*(.*)", text, re.DOTALL)
    assert parts
    word, heredocs = parts[1].upper(), []
    unquoted = QUOTED.sub(lambda found: "_" if found[1] else found[0], parts[3])
    for dash, quote, name in HEREDOC.findall(unquoted) if word in ("RUN", "COPY", "ADD") else []:
        typed = []
        for line in following:
            typed.append(line)
            if (line.lstrip("\t") if dash else line) == name:
                break
        body = "".join((line.lstrip("\t") if dash else line) + "\n" for line in typed[:-1])
        heredocs.append(Heredoc(name, bool(quote), body, "\n".join(typed)))
    return Instruction(word, parts[2].split(), parts[3], heredocs)


def _without_heredocs(step: Instruction, recipe: Recipe) -> Instruction:
    first, *others = step.heredocs
    if step.word != "RUN":
        if others or not (first.quoted or not re.search(r"[$\\]", first.body)):
            return step  # Only the builder knows what its variables hold.
        target = step.rest.split()[-1]
        target += first.name if target.endswith("/") else ""
        return step._replace(rest=f"{recipe.add_file(first.body.encode())} {target}", heredocs=[])
    if not HEREDOC.fullmatch(step.rest.strip()):
        script = "\n".join([step.rest, *(heredoc.typed for heredoc in step.heredocs)])
    elif first.body.startswith("#!"):
        script = f"cat > /dev/shm/s <<'{first.name}'\n{first.body}{first.name}\n"
        script += f"{first.body[2:].splitlines()[0]} /dev/shm/s"
    else:
        script = first.body
    shell = next((json.loads(line[6:]) for line in _stage(recipe) if line.startswith("SHELL [")), None)
    return step._replace(rest=json.dumps([*(shell or ["/bin/sh", "-c"]), script]), heredocs=[])


def _stage(recipe: Recipe) -> Iterator[str]:
    """The lines of the current stage, last first."""
    for line in reversed(recipe.lines):
        if line.startswith("FROM "):
            return
        yield line
