"""Writes the task for the machine that a seed invents. `harness new PATH --invent SEED` runs this."""

import argparse
import dataclasses
import gzip
import json
import random
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
EMULATORS = HERE.parents[1] / "emulators"
sys.path[:0] = map(str, [HERE, HERE / "generator", EMULATORS / "_kit", HERE.parents[2] / "verifiers"])

import generate  # noqa: E402
import vetting  # noqa: E402
from case_file import CaseFile, CaseGroup, format_case_file  # noqa: E402
from description import DOCUMENTED, HIDDEN, TEMPLATE, Description  # noqa: E402
from kit import Check  # noqa: E402
from prepare import answered  # noqa: E402

MOST_DRAFTS = 300
# What a task needs beside its own files, by the name of its copy.
SHARED = {"_image": EMULATORS / "_image", "_kit": EMULATORS / "_kit", "generator": HERE / "generator"}


def derived(seed: str, purpose: str) -> str:
    """A seed that tells nothing of the one that it came from."""
    return random.Random(f"{purpose} {seed}").randbytes(16).hex()


def requests_for(description: Description, seed: str) -> vetting.Requests:
    def checks(purpose: str, times: int) -> list[Check]:
        return generate.checks_for(random.Random(derived(seed, purpose)), description.opcodes, times)

    return vetting.Requests(
        checks("traces", generate.TRACES_PER_CASE), checks("verifier", 1), checks("heldout", 1)
    )


def invent(seed: str, scratch: Path) -> tuple[Description, list[CaseGroup]]:
    """Draws each mechanism in turn until it has no flaw. Returns the machine and its traces."""
    rng = random.Random(derived(seed, "machine"))
    description = Description.draw(rng)
    requests, rivals = requests_for(description, seed), vetting.Rivals(description, scratch / "rivals")
    for mechanism in *DOCUMENTED, *HIDDEN:
        for draft in range(1, MOST_DRAFTS + 1):
            if not (flaw := vetting.flaw(rivals, description, requests, mechanism)):
                print(f"Draft {draft} of the {mechanism} is sound.", file=sys.stderr)
                break
            description = description.redrawn(rng, [mechanism])
        else:
            sys.exit(f"No draft of the {mechanism} is sound: in the last, {flaw}. Try another seed.")
    reference = vetting.reference(description, scratch / "reference")
    vetting.compare_back_ends(description, answered([*requests.gate, *requests.grade], reference))
    return description, answered(requests.traces, reference)


def write_task(folder: Path, seed: str, description: Description, traces: Sequence[CaseGroup]) -> None:
    files = {
        path.relative_to(TEMPLATE): description.render(path, description.rules)
        for path in TEMPLATE.rglob("*")
        if path.is_file()
    }
    files |= {Path(private, "seed"): derived(seed, private) + "\n" for private in ("verifier", "heldout")}
    files[Path("solution/description.json")] = json.dumps(dataclasses.asdict(description), indent=1) + "\n"
    # A bundled task shares what any other must carry with it.
    for name, source in SHARED.items():
        if folder.resolve().parent == HERE.parent:
            shared = Path("../..", source.relative_to(HERE.parents[1]))
            files[Path("task.yaml")] = files[Path("task.yaml")].replace(f"./{name}", str(shared))
        else:
            shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    text = format_case_file(CaseFile(list(traces), generate.PICTURES, weights=generate.WEIGHTS))
    (folder / "workspace/examples.cases.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        description, traces = invent(arguments.seed, Path(scratch))
    write_task(arguments.folder, arguments.seed, description, traces)


if __name__ == "__main__":
    main()
