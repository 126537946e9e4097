"""Turns a console's stages into a file of cases, with the reference's answers."""

import gzip
import random
from pathlib import Path
from types import ModuleType

from case_file import Case, CaseFile, CaseGroup, format_case_file
from console import Stage
from kit import Reference


def case_file(generator: ModuleType, stages: list[Stage], seed: str, reference: Reference) -> CaseFile:
    """Each test draws from a generator of its own, so that changing one leaves the others' cases alone."""
    tests = []
    for stage in stages:
        for name, make in stage.tests.items():
            rng = random.Random(f"{seed} {stage.name} {name}")
            requests = [make(rng) for _ in range(stage.cases)]
            cases = list(map(Case, requests, reference.answers(requests)))
            tests.append(
                CaseGroup(stage.name, name, stage.timeout_s, cases, speed_factors=stage.speed_factors)
            )
    weights = {stage.name: float(stage.weight) for stage in stages}
    return CaseFile(tests, generator.PICTURES, generator.COLOURS, weights)


def worked_cases(generator: ModuleType, reference: Reference) -> CaseFile:
    """The agent has no reference to time them by."""
    stages = []
    for stage in generator.STAGES:
        names = list(stage.tests)
        chosen = names if stage.worked else [names[0], names[len(names) // 2]]
        tests = {name: stage.tests[name] for name in chosen}
        stages.append(stage._replace(tests=tests, cases=stage.worked or 1, speed_factors=()))
    return case_file(generator, stages, "examples", reference)


def write(path: Path, file: CaseFile) -> None:
    path.write_bytes(gzip.compress(format_case_file(file).encode(), compresslevel=3, mtime=0))
