"""Tasks of two sizes for an engine with two GPUs, and how a sweep must have placed them, here or on Ray."""

import json
import re
from typing import NamedTuple

from support import write_files, write_task

GPUS = {"a": 1, "b": 1, "c": 2, "d": 1}


class Played(NamedTuple):
    began: float
    ended: float
    gpus: set


def write_gpu_suite(folder):
    for name, gpus in GPUS.items():
        resources = {"gpus": gpus, "cpus": 0.5, "memory_mb": 256}
        write_task(folder / "suite" / name, resources=resources, gates=[{"command": "nvidia-smi -L"}])
    write_files(folder, {"agent.sh": "#!/bin/bash\nnvidia-smi -L\n"})
    return [f"tasks={folder}/suite", "agent=script", f"agent.script={folder}/agent.sh"]


def _played(sweep, run_id):
    folder = sweep.path / "runs" / run_id
    started, *_, finished = map(json.loads, (folder / "journal.jsonl").read_text().splitlines())
    [gate] = [row["output"] for row in sweep.table("gates") if row["run_id"] == run_id]
    gpus = set(re.findall(r"GPU-(\w+)", gate))
    assert gpus == set(re.findall(r"GPU-(\w+)", (folder / "rounds/1/agent.log").read_text()))
    return Played(started["at"] - started["setup_s"], finished["at"], gpus)


def assert_packed(sweep, ids):
    assert [row["status"] for row in sweep.outcomes] == ["passed"] * len(GPUS), sweep.err
    a, b, c, d = (_played(sweep, row["run_id"]) for row in sweep.outcomes)
    assert [len(run.gpus) for run in (a, b, c, d)] == list(GPUS.values())
    assert a.gpus | b.gpus == c.gpus == ids
    assert max(a.ended, b.ended) < c.began and c.ended < d.began  # `d` would have fitted sooner.
