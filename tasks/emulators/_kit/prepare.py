"""Every emulator task's `prepare` command: builds the reference and has it answer the generator's cases.

With no argument, writes cases.gz beside the `seed` file in /verifier and in /heldout.
With a path, writes the worked cases there instead.
"""

import gzip
import random
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.extend(["/prepare/_kit", "/prepare/generator", "/harness/verifiers"])

import generate
from case_file import Case, CaseFile, CaseGroup, format_case_file
from kit import Check, Reference


def build_reference(folder: Path) -> Reference:
    subprocess.run("bash /solution/solve.sh && make -s", shell=True, cwd=folder, check=True)
    return Reference(folder / "build/emulator")


def checks_from(seed: str, reference: Reference) -> list[Check]:
    return list(generate.checks(random.Random(seed), reference))


def worked_examples(checks: list[Check]) -> list[Check]:
    """The first case of a few tests, spread evenly over each stage."""
    chosen = []
    for stage in dict.fromkeys(check.stage for check in checks):
        members = [check for check in checks if check.stage == stage]
        count = min(len(members), getattr(generate, "EXAMPLES_PER_STAGE", 6))
        chosen += [members[i * len(members) // count] for i in range(count)]
    return [check._replace(requests=check.requests[:1]) for check in chosen]


def answered(checks: list[Check], reference: Reference) -> list[CaseGroup]:
    answers = iter(reference.answers([request for check in checks for request in check.requests]))
    return [
        CaseGroup(stage, name, timeout_s, [Case(each, next(answers)) for each in requests], ignored or {})
        for stage, name, requests, timeout_s, ignored in checks
    ]


def write_cases(path: Path, checks: list[Check], reference: Reference) -> None:
    pictures, weights = getattr(generate, "PICTURES", {}), getattr(generate, "WEIGHTS", {})
    data = format_case_file(CaseFile(answered(checks, reference), pictures, weights=weights)).encode()
    path.write_bytes(gzip.compress(data, compresslevel=3, mtime=0) if path.suffix == ".gz" else data)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        reference = build_reference(Path(folder))
        if len(sys.argv) > 1:
            write_cases(Path(sys.argv[1]), worked_examples(checks_from("examples", reference)), reference)
            return
        for private in Path("/verifier"), Path("/heldout"):
            seed = (private / "seed").read_text().strip()
            write_cases(private / "cases.gz", checks_from(seed, reference), reference)


if __name__ == "__main__":
    main()
