"""Runs are packed by their own needs, and a large one is never starved."""

import math

import docker
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write_task

from harness.sweep.running.packing import Packer, Room
from harness.sweep.running.queue import Queued, RunQueue
from harness.tasks.task import Demand

SMALL, LARGE = Demand(1, 2, 0), Demand(1, 16, 0)


def room(*size):
    return Room(size, size)


def packer_of(demands, at_most=None):
    packer = Packer(at_most)
    for run, demand in enumerate(demands):
        packer.add(run, demand)
    return packer


def take_all(packer, rooms):
    return dict(iter(lambda: packer.take(rooms), None))


def fits(demands, size):
    return all(sum(parts) <= whole + 1e-6 for whole, *parts in zip(size, *demands, strict=True))


sizes = st.tuples(st.sampled_from([1, 2, 4, 16]), st.sampled_from([4, 16, 24]), st.integers(0, 2))
needs = st.builds(
    Demand,
    st.sampled_from([0.1, 0.5, 1, 2]),
    st.sampled_from([1, 2, 4, 16]),
    st.sampled_from([0, 0, 0, 1, 2]),
)


@settings(max_examples=300)
@given(
    st.lists(sizes, min_size=1, max_size=3),
    st.lists(needs, min_size=10, max_size=60),
    st.none() | st.integers(1, 6),
    st.randoms(use_true_random=True),
)
def test_whatever_ends_when_nothing_is_overfilled_idle_or_starved(machines, demands, at_most, random):
    rooms = {str(number): room(*size) for number, size in enumerate(machines)}
    demands = [one for one in demands if any(fits([one], size) for size in machines)]
    packer, waiting, playing = packer_of(demands, at_most), list(range(len(demands))), {}
    ahead = {}  # what was playing when each run became the first to wait
    while not packer.is_done:
        for run, machine in take_all(packer, rooms).items():
            waiting.remove(run)
            playing[run] = machine
        on = {name: [demands[run] for run in playing if playing[run] == name] for name in rooms}
        assert all(fits(on[name], rooms[name].size) for name in rooms)
        assert 0 < len(playing) <= (at_most or math.inf)
        if waiting:
            first = waiting[0]
            assert ahead.setdefault(first, set(playing)) & set(playing), "it has outlasted them all"
            if len(playing) != at_most:
                places = [
                    {name for name in rooms if fits([*on[name], demands[run]], rooms[name].size)}
                    for run in waiting
                ]
                assert not places[0] and len(set().union(*places)) <= 1, "only the promised machine may idle"
        packer.release(ended := random.choice(sorted(playing)))
        del playing[ended]
    assert not waiting


def test_small_runs_fill_what_a_waiting_large_one_does_not_need():
    packer, rooms = packer_of([LARGE, LARGE, *[SMALL] * 9]), {"here": room(16, 22, 0)}
    assert list(take_all(packer, rooms)) == [0, 2, 3, 4]
    packer.release(0)
    assert list(take_all(packer, rooms)) == [1]
    packer.release(1)
    assert list(take_all(packer, rooms)) == [5, 6, 7, 8, 9, 10]


def test_those_that_pass_it_count_together():
    packer, rooms = packer_of([SMALL, SMALL, SMALL, LARGE, *[SMALL] * 9]), {"here": room(16, 20, 0)}
    assert list(take_all(packer, rooms)) == [0, 1, 2, 4, 5]


def test_a_run_that_wants_more_than_is_free_plays_alone():
    packer, rooms = packer_of([LARGE, SMALL]), {"here": Room((4, 10, 0), largest=(4, 24, 0))}
    assert take_all(packer, rooms) == {0: "here"}


def test_runs_that_fit_no_machine_hold_up_nothing():
    packer = packer_of([LARGE, LARGE, SMALL])
    assert take_all(packer, {"small": room(4, 4, 0)}) == {0: None, 2: "small"}
    assert take_all(packer, {"new": room(4, 16, 0)}) == {1: "new"}


def test_a_run_that_lost_its_machine_keeps_its_turn_and_its_task_still_waits_for_the_proof():
    runs = [Queued(name, None, SMALL, name[0], is_oracle=name == "a3") for name in ("a1", "b1", "a2", "a3")]
    queue = RunQueue(runs, at_most=1)

    def take():
        [(run, _)] = queue.take({"here": room(8, 8, 0)})
        return run

    queue.put_back(first := take())
    played = []
    while not queue.packer.is_done:
        played.append(take())
        queue.end(played[-1])
    assert [run.run_id for run in [first, *played]] == ["a3", "a3", "a1", "b1", "a2"]


def test_one_task_that_needs_all_the_memory_does_not_make_the_others_take_turns(harness, tmp_path):
    whole = docker.from_env().info()["MemTotal"] >> 20
    for name, memory_mb in {"a": 64, "b": 64, "c": whole}.items():
        write_task(tmp_path / "suite" / name, resources={"memory_mb": memory_mb})
    sweep = harness("run", "tasks=suite", "agent=nop", "limits.max_continuations=0")
    began = [event["at"] - event["setup_s"] for event in sweep.events("started")]
    ended = [event["at"] for event in sweep.events("finished")]
    assert max(began[:2]) < min(ended[:2]) and max(ended[:2]) < began[2]
