"""Every console's `prepare` command: builds the reference and has it answer the generator's cases.

It writes cases.gz beside the `seed` file in /verifier and in /heldout, and there too the built reference,
which the speed stage is timed against.
"""

import shutil
import sys
import tempfile
from pathlib import Path

sys.path.extend(["/prepare/_shared", "/prepare/_kit", "/prepare/generator", "/harness/verifiers"])

import generate
from console_cases import case_file, write
from prepare import build_reference


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        reference = build_reference(Path(folder))
        for private in Path("/verifier"), Path("/heldout"):
            seed = (private / "seed").read_text().strip()
            write(private / "cases.gz", case_file(generate, generate.STAGES, seed, reference))
            shutil.copy(reference.executable, private / "reference")


if __name__ == "__main__":
    main()
