"""A run as one of its rounds left it: what `harness shell` opens and `harness fork` starts from."""

from dataclasses import dataclass

from harness.errors import BadInput
from harness.records.events import ImagePin, Started, Worked
from harness.records.history import History, read_history
from harness.records.journal import parse_event
from harness.records.layout import RunFolder
from harness.records.lookup import find_run
from harness.snapshots.saved import starting_files, workspace_changes
from harness.snapshots.tree import Tree, overlay
from harness.sweep.entry import Entry
from harness.sweep.plan import Cell, Plan, load_plan
from harness.tasks.identity import content_digest


@dataclass(frozen=True)
class SavedRound:
    folder: RunFolder
    plan: Plan
    cell: Cell
    history: History  # up to this round

    @property
    def number(self) -> int:
        return len(self.history.rounds)

    @property
    def entry(self) -> Entry:
        return self.plan.entries[self.cell.entry]

    @property
    def worked(self) -> Worked | None:
        """None at the task's own start."""
        if self.history.rounds:
            return self.history.rounds[-1].worked
        return self.entry.fork.worked if self.entry.fork else None

    def workspace(self) -> Tree:
        """What to put over the task's starting files. Those of a regraded task may not be the run's."""
        changes = workspace_changes(self.folder, self.number)
        start = self.plan.regraded_from and starting_files(self.folder.sweep, self.history.starts[0].start)
        return overlay(start, changes) if start else changes

    def images(self) -> dict[str, ImagePin]:
        """The saved files are changes to these, whatever their names mean by now."""
        pins = dict(self.entry.fork.images if self.entry.fork else {})
        for run_id, _ in self.plan.runs():  # Each is in the journal of whichever run met it first.
            if (journal := self.folder.sweep.run(run_id).journal).exists():
                with journal.open("rb") as lines:
                    for event in (parse_event(line) for line in lines if b'"images":{"' in line):
                        pins |= event.images if isinstance(event, Started) else {}
        # Only the sweep that pulled an image may remove it.
        return {name: pin.model_copy(update={"pulled_by": None}) for name, pin in pins.items()}


def find_round(run: str, number: int | None) -> SavedRound:
    """Round 0 is the run's start, and None its last round."""
    history = read_history(folder := find_run(run))
    rounds, name = history.rounds, folder.path.name
    number = len(rounds) if number is None else number
    if not history.starts:
        raise BadInput(f"{name} never started, so it has saved nothing")
    if not 0 <= number <= len(rounds):
        raise BadInput(f"--round {number}: {name} has finished {len(rounds)} rounds")
    plan = load_plan(folder.sweep)
    cell = plan.cell_of(name)
    planned = plan.tasks[cell.task]
    if plan.format_version == 1 and content_digest(planned.task) != planned.digest:  # It kept no copy.
        raise BadInput(f"the task {cell.task} has changed since the sweep began. Put it back as it was.")
    return SavedRound(folder, plan, cell, History(history.starts, rounds[:number]))
