"""An instance as a task."""

import json
from pathlib import Path
from typing import Any

from harness.budget import Limits
from harness.errors import BadInput
from harness.schema import parse
from harness.snapshots.patch import unquoted
from harness.snapshots.patterns import to_regex
from harness.tasks.conversion import paths
from harness.tasks.conversion.folders import cached_folder, files_in
from harness.tasks.swe_bench import package
from harness.tasks.swe_bench.instance import Instance, Row, read_folder
from harness.tasks.task import SOLVE, Resources, Setup, Task, Verifier

TEST_TIMEOUT_S = 1800  # the official grader's
# The same for every instance, since the agent is told them: its own test files would be a hint.
IN_ALL = ["**/.gitattributes", "**/tests"]
IN_PYTHON = [*IN_ALL, "**/testing", "**/bin/test", *paths.PYTEST_HOOKS, *paths.PYTHON_PROJECT]
IN_OTHERS = [*IN_ALL, "**/test", "**/__tests__", *paths.JAVASCRIPT_HOOKS]
# The images activate it only for an interactive shell.
CONDA_PATH = (
    f"/opt/miniconda3/envs/{package.ENVIRONMENT}/bin:/opt/miniconda3/bin:"
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)
INSTRUCTION = """Resolve the issue below by changing the repository in {workdir}. \
Your change will be checked with tests that you cannot see.

<issue>
{issue}
</issue>"""
APPLY = b"git apply /solution/gold.patch || patch --batch --fuzz=5 -p1 -i /solution/gold.patch\n"
# Earlier tags stay, because builds take their version number from them. The objects are written anew,
# because `git repack` and `git prune` spare kept packs, a partial clone's, and those of an alternate.
FORGET_THE_FUTURE = r"""set -eo pipefail
export GIT_CONFIG_PARAMETERS="'safe.directory=*'"
if ! git rev-list --max-count=2 HEAD | grep "^$base" > /dev/null; then
    echo "The image's repository is not at the instance's commit, $base." >&2
    exit 1
fi
forget() {
    local kept needed folder=$(git rev-parse --absolute-git-dir)
    for remote in $(git remote); do git config --remove-section "remote.$remote"; done
    kept=$(git symbolic-ref -q HEAD; git for-each-ref --merged HEAD --format='%(refname)' refs/tags)
    git for-each-ref --format='%(refname)' | { grep -vxFf <(echo "$kept") || :; } \
        | sed 's/^/delete /' | git update-ref --no-deref --stdin
    rm -rf "$folder"/{logs,worktrees,lost-found,*_HEAD,info/refs,objects/info/commit-graph*}
    needed=$(git rev-list --objects --all --indexed-objects --missing=allow-any)
    if [ "$(wc -l <<< "$needed")" != \
        "$(git cat-file --batch-all-objects --unordered --batch-check='%(objectname)' | wc -l)" ]; then
        mkdir -p "$folder"/needed/{info,pack}
        git pack-objects -q --window=0 "$folder"/needed/pack/pack <<< "$needed" > /dev/null
        rm -r "$folder"/objects
        mv "$folder"/needed "$folder"/objects
    fi
}
forget
git submodule foreach --quiet --recursive pwd | while read -r module; do (cd "$module"; forget); done
"""


def load_row(row: Row, origin: Path, suite: str) -> Task:
    return _task(parse(Instance, row, f"{origin}: {row['instance_id']}"), origin, suite, {})


def load_folder(folder: Path, suite: str) -> Task:
    return _task(read_folder(folder), folder / "task.yaml", suite, files_in(folder / "test_assets"))


def _task(instance: Instance, origin: Path, suite: str, assets: dict[str, bytes]) -> Task:
    name, pictures = instance.instance_id, instance.image_assets or {}
    if not instance.FAIL_TO_PASS:
        unsupported = ["a way to grade it without any FAIL_TO_PASS test"]
    else:
        unsupported = ["test files from the web"] * bool(pictures.get("test_patch") and not assets)
    package.require()
    tests_files, gold_files = (_files_of(one, name) for one in (instance.test_patch, instance.patch or ""))
    recipe = package.recipe_for(instance)
    is_python = f"conda activate {package.ENVIRONMENT}" in recipe.script
    protected = paths.sparing(IN_PYTHON if is_python else IN_OTHERS, gold_files)
    hooks = paths.PYTEST_HOOKS if is_python else paths.JAVASCRIPT_HOOKS
    facts = vars(recipe) | {
        "test_files": tests_files,
        "gold_files": gold_files,
        "unprotected_hooks": to_regex(pattern for pattern in hooks if pattern not in protected),
    }
    tags = {"repo": instance.repo, "difficulty": instance.difficulty, "split": instance.split}
    caveats = {
        "its publishers have deprecated it": instance.split == "deprecated",
        "the agent gets the links to the issue's pictures, and not the pictures": pictures.get(
            "problem_statement"
        ),
    }
    solution = {SOLVE: APPLY, "gold.patch": (instance.patch or "").encode()}
    return Task(
        suite=suite,
        name=name,
        origin=str(origin),
        instruction=INSTRUCTION.format(workdir=package.WORKDIR, issue=instance.problem_statement.strip()),
        tags=[f"{key}={value}" for key, value in tags.items() if value],
        image=instance.image or f"swebench/sweb.eval.x86_64.{name.lower().replace('__', '_1776_')}:latest",
        workdir=package.WORKDIR,
        user="root",
        env={"PATH": CONDA_PATH} if is_python else {},
        setup=Setup(command=f"base={instance.base_commit}\n{FORGET_THE_FUTURE}", online=False),
        solution=cached_folder(solution) if instance.patch else None,
        gates=[_tests(instance, facts, assets)],
        limits=Limits(max_continuations=0),
        protect=[".git", *protected],
        resources=Resources(memory_mb=4096, pids=4096),
        unsupported=unsupported,
        caveats=[caveat for caveat, holds in caveats.items() if holds],
    )


def _tests(instance: Instance, facts: dict[str, Any], assets: dict[str, bytes]) -> Verifier:
    """`facts` are what inside/grade.py needs beside the instance's own columns."""
    shown = {"instance_id", "repo", "version", "base_commit", "test_patch", "FAIL_TO_PASS", "PASS_TO_PASS"}
    facts = instance.model_dump(include=shown) | facts
    private = {"instance.json": json.dumps(facts).encode()} | {f"assets/{at}": assets[at] for at in assets}
    # These tests call public web servers.
    is_online = instance.repo == "psf/requests" or any("linkcheck" in path for path in facts["test_files"])
    return Verifier(
        name="tests",
        command="/harness/python /swebench/grade.py /verifier",
        timeout_s=TEST_TIMEOUT_S,
        feedback="status",
        private=True,
        files={"/swebench": package.grader(), "/verifier": cached_folder(private)},
        # The scripts install the project again. Without a network that fails, and need not take long to.
        env={} if is_online else {"PIP_RETRIES": "0"},
        network="public" if is_online else None,
    )


def _files_of(patch: str, name: str) -> list[str]:
    """Both names of a file that it renames."""
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    try:
        names = [one for file in PatchSet(patch) for one in (file.source_file, file.target_file)]
    except UnidiffParseError as error:
        raise BadInput(f"{name}: a patch is damaged: {error}") from None
    found = [unquoted(one)[2:] for one in names if one != "/dev/null"]
    if outside := [path for path in found if path.startswith("/") or ".." in path.split("/")]:
        raise BadInput(f"{name}: a patch names {outside[0]}, outside the repository")
    return list(dict.fromkeys(found))
