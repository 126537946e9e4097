"""Where everything lives in a sweep's folder.

config.yaml                 the resolved settings
plan.json                   format version, tasks, entries and runs
{outcomes,gates,usage,cases,tool_calls}.parquet
answers.jsonl               what a model answered to `harness audit --ask`
inputs/DIGEST/NAME          the sweep's own copy of each file or folder that its plan names
objects/SHA256              each content of those, and of large starting workspaces, once
proofs/                     scratch, while a task's solution is being played
starts/KEY.layer            a task's starting workspace, once per sweep
runs/RUN_ID/
    journal.jsonl           the only truth about the run
    original.jsonl          in a regraded sweep: the journal as the run was played
    calls.jsonl             what crossed the gateway
    trajectory.json         the same, as ATIF
    .flags.json             a finished run's flags, kept so that its calls are read only once
    inbox/                  what `harness say` and `harness stop` leave
    rounds/N/               in a fork, round 0 is what it inherited
        agent.log
        workspace.layer     what changed in the workdir
        system.layer        what changed elsewhere in the container
        conversation.json   the built-in agent's history
"""

from dataclasses import dataclass
from pathlib import Path

FORMAT_VERSION = 2


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def sweep(self) -> "SweepFolder":
        return SweepFolder(self.path.parent.parent)

    @property
    def journal(self) -> Path:
        return self.path / "journal.jsonl"

    @property
    def original_journal(self) -> Path:
        return self.path / "original.jsonl"

    @property
    def calls(self) -> Path:
        return self.path / "calls.jsonl"

    @property
    def trajectory(self) -> Path:
        return self.path / "trajectory.json"

    @property
    def kept_flags(self) -> Path:
        return self.path / ".flags.json"

    @property
    def inbox(self) -> Path:
        return self.path / "inbox"

    @property
    def probes(self) -> Path:
        """Scratch, for snapshots that wait to be scored."""
        return self.path / "probes"

    def round(self, number: int) -> Path:
        return self.path / "rounds" / str(number)

    def agent_log(self, number: int) -> Path:
        return self.round(number) / "agent.log"

    def workspace_layer(self, number: int) -> Path:
        return self.round(number) / "workspace.layer"

    def system_layer(self, number: int) -> Path:
        return self.round(number) / "system.layer"

    def conversation(self, number: int) -> Path:
        return self.round(number) / "conversation.json"


@dataclass(frozen=True)
class SweepFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def plan(self) -> Path:
        return self.path / "plan.json"

    @property
    def answers(self) -> Path:
        return self.path / "answers.jsonl"

    @property
    def lock(self) -> Path:
        return self.path / ".lock"

    @property
    def tables_lock(self) -> Path:
        return self.path / ".tables.lock"

    @property
    def stale_mark(self) -> Path:
        """Present while the journals may hold more than the tables."""
        return self.path / ".stale"

    @property
    def inputs(self) -> Path:
        return self.path / "inputs"

    @property
    def objects(self) -> Path:
        return self.path / "objects"

    def proof(self, key: str) -> RunFolder:
        return RunFolder(self.path / "proofs" / key)

    def table(self, name: str) -> Path:
        return self.path / f"{name}.parquet"

    def start_layer(self, key: str) -> Path:
        return self.path / "starts" / f"{key}.layer"

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.path / "runs" / run_id)
