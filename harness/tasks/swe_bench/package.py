"""What is taken from the `swebench` package: test scripts, and the grader that goes into containers.

Version 4 has a test script for each repository's release. Version 5 has none, since its instances bring
their own, and has more log parsers.
"""

import functools
import importlib.util
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from harness.errors import BadInput
from harness.tasks.conversion.folders import cached_folder
from harness.tasks.swe_bench.inside import light_import
from harness.tasks.swe_bench.instance import Instance

INSTALL = "Install the harness with its `swebench` extra: pip install '.[swebench]'"
NEEDS_4 = "rows without an eval_script need the test scripts of version 4: pip install 'swebench>=4.1,<5'"
NEEDS_5 = "some of these instances need the grader of version 5: pip install 'swebench>=5,<6'"
GRADER_FILES = [
    *("types.py", "utils.py", "harness/grading.py", "harness/infra_failure.py", "harness/utils.py"),
    *("harness/constants/*.py", "harness/log_parsers/*.py"),
]
WORKDIR, ENVIRONMENT = "/testbed", "testbed"


@dataclass(frozen=True)
class Recipe:
    """How one instance is tested."""

    script: str
    log_parser: str | None  # None: its repository's
    eval_type: str


@functools.cache
def require() -> Path:
    """Returns the package's folder."""
    spec = importlib.util.find_spec("swebench")
    if not (spec and spec.origin):
        raise BadInput(f"SWE-bench is graded by its own package. {INSTALL}")
    return Path(spec.origin).parent


@functools.cache
def _module(name: str) -> ModuleType:
    return light_import.load(require(), name, without=["datasets", "dotenv", "tqdm"])


@functools.cache
def grader() -> Path:
    """The package's grading code, with our program that calls it."""
    files = {
        f"swebench/{path.relative_to(require())}": path
        for one in GRADER_FILES
        for path in require().glob(one)
    }
    files |= {path.name: path for path in Path(light_import.__file__).parent.glob("[!_]*.py")}
    return cached_folder({name: path.read_bytes() for name, path in files.items()})


def recipe_for(instance: Instance) -> Recipe:
    parsers = _module("harness.log_parsers")
    if hasattr(parsers, "PARSER_REGISTRY"):
        if not (instance.eval_script and instance.log_parser):
            raise BadInput(NEEDS_4)
        if instance.log_parser not in parsers.PARSER_REGISTRY:
            raise BadInput(f"the installed swebench has no {instance.log_parser}. Upgrade it.")
        return Recipe(instance.eval_script, instance.log_parser, instance.eval_type or "pass_and_fail")
    constants = _module("harness.constants")
    # Version 4 takes silence for success there, so code that crashed the tests would be called a fix.
    if instance.eval_type == "fail_only" or instance.repo in constants.FAIL_ONLY_REPOS:
        raise BadInput(NEEDS_5)
    if instance.eval_script:
        if instance.repo not in parsers.MAP_REPO_TO_PARSER:
            raise BadInput(NEEDS_5)
        return Recipe(instance.eval_script, None, "pass_and_fail")
    if not (specs := constants.MAP_REPO_VERSION_TO_SPECS.get(instance.repo, {}).get(instance.version)):
        raise BadInput(
            f"{instance.instance_id}: swebench has no test script for version {instance.version} of "
            f"{instance.repo}, and the row has no eval_script"
        )
    # Not `make_test_spec`, which also downloads what building the image would need.
    lines = _module("harness.test_spec.create_scripts").make_eval_script_list(
        instance.model_dump(exclude_none=True),
        *(specs, ENVIRONMENT, WORKDIR, instance.base_commit, instance.test_patch),
    )
    return Recipe("\n".join(["#!/bin/bash", "set -uxo pipefail", *lines, ""]), None, "pass_and_fail")
