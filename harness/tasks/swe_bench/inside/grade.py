"""Runs an instance's official test script in the current folder, and has the official grader read its log.

grade.py FOLDER     with instance.json, and perhaps assets/ for the tests
"""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

HERE = Path(__file__).resolve().parent
NOT_IN_A_CONTAINER = ["datasets", "dotenv", "requests", "tqdm", "unidiff"]
NOT_COPIED = ["swebench.resources", "swebench.harness.test_spec.test_spec"]
START, END = ">>>>> Start Test Output", ">>>>> End Test Output"
LISTS = ("FAIL_TO_PASS", "PASS_TO_PASS")
TAIL_CHARS = 4000


def git(*arguments: str, text: str = "") -> subprocess.CompletedProcess[bytes]:
    command = ["git", "-c", "safe.directory=*", "--literal-pathspecs", *arguments]
    return subprocess.run(command, input=text.encode(), capture_output=True)


def undo_hooks(instance: dict[str, Any]) -> None:
    """Where the gold patch changes a conftest.py, no pattern can protect all the others."""
    if not instance["unprotected_hooks"]:
        return
    listed = git("diff", "--name-only", "-z", "HEAD").stdout + git("ls-files", "--others", "-z").stdout
    for path in os.fsdecode(listed).split("\0"):
        if re.match(instance["unprotected_hooks"], path) and path not in instance["gold_files"]:
            if not os.path.isdir(path):
                Path(path).unlink(missing_ok=True)
            git("checkout", "HEAD", "--", path)


def clear_the_way(instance: dict[str, Any]) -> str | None:
    """Says why the tests cannot be put in place.

    The script goes on when its patch does not apply, and then runs whichever tests are there.
    """
    for path in map(Path, instance["test_files"]):
        for place in [*reversed(path.parents), path]:
            if place.is_symlink() or place.is_file():
                place.unlink()
            elif place == path and place.is_dir():
                shutil.rmtree(place)
        git("checkout", instance["base_commit"], "--", str(path))  # It fails for a new file.
    if "\nBinary files " in instance["test_patch"] or "--reject" in instance["script"]:
        return None  # It is not expected to apply whole.
    tried = git("apply", "--check", "-", text=instance["test_patch"] + "\n")
    return f"the tests do not apply: {tried.stderr.decode(errors='replace')}" if tried.returncode else None


def script_for(instance: dict[str, Any], assets: Path, utils: Any) -> str:
    lines = instance["script"].split("\n")
    # With no file to reset, this would also undo the changes that the image was built with.
    lines = [line for line in lines if line.rstrip() != f"git checkout {instance['base_commit']}"]
    if hasattr(utils, "record_test_exit_code"):
        lines = utils.record_test_exit_code(lines)
    if assets.is_dir():
        at = next(number for number, line in enumerate(lines) if START in line)
        lines.insert(at, f"cp -R --remove-destination {assets}/. .")
    return "\n".join(lines)


def run_tests(script: str) -> str:
    with tempfile.NamedTemporaryFile("w") as file, tempfile.TemporaryFile() as log:
        file.write(script)
        file.flush()
        environment = {name: value for name, value in os.environ.items() if name != "HARNESS_REPORT"}
        subprocess.run(["bash", file.name], stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=environment)
        log.seek(0)
        return log.read().decode(errors="replace")


def cases_in(log: str, instance: dict[str, Any], grading: Any) -> list[dict[str, Any]]:
    spec = SimpleNamespace(**instance)
    if hasattr(grading, "MAP_REPO_VERSION_TO_SPECS"):  # Version 4 looks this up, and never uses it.
        grading.MAP_REPO_VERSION_TO_SPECS = {spec.repo: {spec.version: {"test_cmd": ""}}}
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(log)
        file.flush()
        statuses, ran = grading.get_logs_eval(spec, file.name)
    report = grading.get_eval_tests_report(statuses, instance, eval_type=grading.EvalType(spec.eval_type))
    cases = []
    for kind in LISTS:
        succeeded, failed = set(report[kind]["success"]), set(report[kind]["failure"])
        for name in instance[kind]:
            # Version 4 counts a skipped test neither way, so skipping them all would resolve anything.
            passed = ran and (name in succeeded if kind == "FAIL_TO_PASS" else name not in failed)
            detail = None if passed else f"{kind}: {statuses.get(name, 'never reported')}"
            cases.append({"name": name, "passed": passed, "detail": detail})
    return cases


def main(folder: Path) -> int:
    sys.path.insert(0, str(HERE))
    load = importlib.import_module("light_import").load
    # All of it is read before any submitted code runs.
    grading, utils = (
        load(HERE / "swebench", f"harness.{name}", NOT_IN_A_CONTAINER + NOT_COPIED)
        for name in ("grading", "utils")
    )
    instance = json.loads((folder / "instance.json").read_text())
    report = Path(os.environ["HARNESS_REPORT"])
    report.write_text("the verifier did not finish")
    undo_hooks(instance)
    if problem := clear_the_way(instance):
        report.write_text(json.dumps({"error": problem}))
        return 2
    log = run_tests(script_for(instance, folder / "assets", utils))
    cases = cases_in(log, instance, grading)
    passed = sum(case["passed"] for case in cases)
    resolved = passed == len(cases)
    report.write_text(json.dumps({"score": int(resolved), "cases": cases}))
    print(log.partition(START)[2].partition(END)[0][-TAIL_CHARS:] or log[-TAIL_CHARS:])
    print(f"{'Resolved' if resolved else 'Not resolved'}: {passed} of {len(cases)} tests pass.")
    return 0 if resolved else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
