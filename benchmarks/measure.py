"""What the benchmarks of whole commands share."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import yaml

from harness.records.layout import SweepFolder
from harness.records.planned_runs import in_turn, read_cells

HARNESS = str(Path(sys.executable).with_name("harness"))


@dataclass
class Measured:
    seconds: float
    processor_s: float  # of the command and its children, without the engine
    peak_mb: float  # resident, of the command's own process
    output: str


def measure(*command, cwd, env=None, codes=(0,)):
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        began, used_before, peak = time.perf_counter(), children_processor_s(), 0
        process = subprocess.Popen(
            [*map(str, command)], cwd=cwd, env=os.environ | (env or {}), stdout=log, stderr=log
        )
        watched, ended = psutil.Process(process.pid), threading.Thread(target=process.wait)
        ended.start()
        while ended.is_alive():
            with suppress(psutil.Error):
                peak = max(peak, watched.memory_info().rss)
            ended.join(0.1)
        seconds = time.perf_counter() - began
        log.seek(0)
        output = log.read()
    if process.returncode not in codes:
        sys.exit(f"{command[0]} exited with {process.returncode}:\n{output[-3000:]}")
    return Measured(seconds, children_processor_s() - used_before, peak / 2**20, output)


def children_processor_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_parts(*parts):
    """Those that the command line names, or else all, each in a folder of its own."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"There is no part called {', '.join(sorted(unknown))}. There are: {', '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as scratch:
            by_name[name](Path(scratch))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))


def trivial_tasks(folder, count):
    """Each has its own answer, which the oracle writes and the gate compares."""
    for number in range(count):
        task = {
            "instruction": f"Write {number} to `answer`.",
            "gates": [{"command": f"grep -x {number} answer"}],
        }
        write(folder / f"task-{number}" / "task.yaml", task)
        write(folder / f"task-{number}" / "solution" / "solve.sh", f"#!/bin/bash\necho {number} > answer\n")
    return folder


def require_passes(sweep, count):
    """A timing of runs that failed would mean nothing."""
    statuses = pq.read_table(sweep / "outcomes.parquet")["status"].to_pylist()
    if statuses != ["passed"] * count:
        sys.exit(f"{sweep}: {statuses.count('passed')} of {count} runs passed")


def events(sweep, kind):
    """From the journals of a sweep, or of one run."""
    journals = [*sweep.glob("runs/*/journal.jsonl"), *sweep.glob("journal.jsonl")]
    lines = (line for journal in journals for line in journal.read_text().splitlines())
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def scripted(folder, name, **script):
    """Writes a scripted model, and returns the settings that choose it."""
    write(folder / "scripts" / f"{name}.yaml", script)
    return [f"model=scripted/{name}", "providers.scripted.scripts=scripts"]


def file_maker(count, size):
    """A command that makes files of random bytes, a hundred to a folder."""
    program = (
        f"import os\nfor i in range({count}): os.makedirs(f'{{i // 100}}', exist_ok=True); "
        f"open(f'{{i // 100}}/{{i}}', 'wb').write(os.urandom({size}))"
    )
    return f'python3 -c "{program}"'


def make_files(folder, count, size):
    folder.mkdir(parents=True)
    subprocess.run(file_maker(count, size), shell=True, cwd=folder, check=True)


def finished_sweep(folder, name, *settings):
    """A sweep of any size in seconds: its first run to end is real, and the others are links to its files."""
    command = [HARNESS, "run", *settings, "concurrency=1", f"output={name}"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as playing:
        said = b""
        while not (line := playing.stderr.readline()).startswith(b"[1/"):
            said += line or sys.exit(f"no run ended:\n{said.decode()}")
        playing.terminate()
        playing.communicate()
    sweep = SweepFolder(folder / name)
    first, *others = (sweep.run(cell.run_id(attempt)).path for cell, attempt in in_turn(read_cells(sweep)))
    for other in others:
        shutil.rmtree(other, ignore_errors=True)
        shutil.copytree(first, other, copy_function=os.link, ignore=shutil.ignore_patterns(".*"))
    return sweep.path, first
