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
from description import TEMPLATE, Description  # noqa: E402
from prepare import answered  # noqa: E402

MOST_DRAFTS = 20
# What a task needs beside its own files, by the name of its copy.
SHARED = {"_image": EMULATORS / "_image", "_kit": EMULATORS / "_kit", "generator": HERE / "generator"}


def derived(seed: str, purpose: str) -> str:
    """A seed that tells nothing of the one that it came from."""
    return random.Random(f"{purpose} {seed}").randbytes(16).hex()


def cases_for(description: Description, seed: str, scratch: Path) -> vetting.Cases:
    reference = vetting.build(description, scratch / "reference", description.rules)

    def tests(purpose: str, counts: dict[str, int]) -> list[CaseGroup]:
        rng = random.Random(derived(seed, purpose))
        return answered(generate.checks_for(rng, description.opcodes, counts), reference)

    return vetting.Cases(
        tests("traces", generate.TRACES), tests("verifier", generate.CASES), tests("heldout", generate.CASES)
    )


def invent(seed: str, scratch: Path) -> tuple[Description, vetting.Cases]:
    """Draws a machine, and draws each flawed mechanism again until none is left."""
    rng = random.Random(derived(seed, "machine"))
    description = Description.draw(rng)
    for draft in range(1, MOST_DRAFTS + 1):
        print(f"Vetting draft {draft}.", file=sys.stderr)
        cases = cases_for(description, seed, scratch)
        flaws = vetting.flaws(vetting.Rivals(description, scratch / "rivals"), cases)
        if not flaws:
            vetting.compare_back_ends(description, [*cases.traces, *cases.gate, *cases.grade])
            return description, cases
        for flaw in flaws:
            print(f"  Drawing the {flaw.mechanism} again: {flaw.reason}.", file=sys.stderr)
        description = description.redrawn(rng, [flaw.mechanism for flaw in flaws])
    sys.exit(f"None of this seed's first {MOST_DRAFTS} drafts is sound. Try another seed.")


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
    text = format_case_file(CaseFile(list(traces), generate.PICTURES))
    (folder / "workspace/examples.cases.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        description, cases = invent(arguments.seed, Path(scratch))
    write_task(arguments.folder, arguments.seed, description, cases.traces)


if __name__ == "__main__":
    main()
