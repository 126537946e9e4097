"""Each rule that docs/architecture.md states."""

import ast
import graphlib
import importlib.metadata
import re
import subprocess
import sys
import tomllib
from collections import Counter, defaultdict

from support import REPOSITORY

SOURCES = {
    ".".join(path.relative_to(REPOSITORY).with_suffix("").parts): path
    for path in (REPOSITORY / "harness").rglob("*.py")
    if path.name != "__init__.py"
}
MANUAL = (REPOSITORY / "docs/architecture.md").read_text()


def imports_of(module):
    """Those inside functions too."""
    for node in ast.walk(ast.parse(SOURCES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = ".".join(filter(None, [module.rsplit(".", node.level)[0] * bool(node.level), node.module]))
            yield from (name if (name := f"{base}.{alias.name}") in SOURCES else base for alias in node.names)


def package_of(module):
    return module.split(".")[1]


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter(
        {module: set(imports_of(module)) & SOURCES.keys() for module in SOURCES}
    ).prepare()


def test_a_package_imports_only_those_below_it_in_the_manual():
    packages = re.findall(r"^\| `(\w+)` \|", MANUAL, re.MULTILINE)
    folders = {path.parent.name for path in (REPOSITORY / "harness").glob("*/__init__.py")}
    assert set(packages) == folders | {"api"}
    rank = defaultdict(
        lambda: len(packages), {name: number for number, name in enumerate(["__main__", *packages], -1)}
    )
    for module in SOURCES:
        for other in set(imports_of(module)) & SOURCES.keys():
            assert rank[package_of(other)] >= rank[package_of(module)], f"{module} imports {other}"


def test_the_manual_names_files_that_exist():
    named = re.findall(r"`(\w+/[\w/]+\.py)`", MANUAL)
    assert len(named) > 20
    assert [
        name for name in named if not any((REPOSITORY / top / name).exists() for top in ("harness", "."))
    ] == []


def test_no_folder_has_more_than_twelve_modules():
    sizes = Counter(path.parent for path in SOURCES.values())
    assert {folder.name: size for folder, size in sizes.items() if size > 12} == {}


def test_only_the_sandbox_talks_to_the_engine_or_the_supervisor():
    call = re.compile(r"engine\.(api\b|call)|(container|copy|system)\.(link\b|ask\()")
    talkers = {
        package_of(module)
        for module, path in SOURCES.items()
        if call.search(path.read_text())
        or any(name.startswith(("docker", "harness.sandbox.link")) for name in imports_of(module))
    }
    assert talkers == {"sandbox"}


def test_the_decision_imports_nothing_that_has_effects():
    assert set(imports_of("harness.loop.decision")) == {"dataclasses", "harness.budget"}


def test_what_is_imported_is_declared():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = [
        one for name, extra in project["optional-dependencies"].items() if name != "dev" for one in extra
    ]
    declared = {re.match(r"[\w-]+", one)[0] for one in project["dependencies"] + extras}
    providers = importlib.metadata.packages_distributions()
    imported = {name.split(".")[0] for module in SOURCES for name in imports_of(module)}
    for name in imported - sys.stdlib_module_names - {"harness", "_json", "_signal"}:
        assert declared & {one.lower().replace("_", "-") for one in providers.get(name, [name])}, name


def test_the_verifiers_need_only_the_standard_library_and_the_test_runner():
    paths = list((REPOSITORY / "verifiers").glob("*.py"))
    for path in paths:
        imported = set(
            re.findall(r"^ *(?:from|import) (\w+)[\w.]*(?: import .*|$)", path.read_text(), re.MULTILINE)
        )
        assert imported - sys.stdlib_module_names <= {"pytest", "_pytest", *(one.stem for one in paths)}, path


def test_the_supervisor_needs_only_the_standard_library():
    for module in filter(lambda name: ".guest." in name, SOURCES):
        outside = {
            name.split(".")[0] for name in imports_of(module) if not name.startswith("harness.sandbox.guest")
        }
        assert outside <= sys.stdlib_module_names, module


def test_help_imports_nothing_heavy():
    listing = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "harness", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in listing.stderr.splitlines()}
    assert "harness.cli.main" in imported
    assert imported.isdisjoint({"docker", "hydra", "pydantic", "pyarrow", "numpy", "aiohttp", "rich"})
