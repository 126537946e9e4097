"""Speed and memory of `harness leaderboard`, of a report and of the viewer; and the statistics' simulations.

python benchmarks/analysis.py [speed] [viewer] [statistics] [--screenshot docs/report.png]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import product
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parents[1] / folder) for folder in ("tests", "tests/analysis")]

HARNESS = Path(sys.executable).with_name("harness")
# By the page's own clock, since it cannot answer us while it draws the plots.
NOTE_WHEN_TABLES_ARE_PAINTED = """
    window.tablesPainted = new Promise((resolve) => {
      const note = () => resolve(Date.now());
      const look = () =>
        document.querySelector("#runs tbody a") ? setTimeout(note) : requestAnimationFrame(look);
      requestAnimationFrame(look);
    });
"""


def write_sweep(folder, entries, tasks, attempts, conversations=False):
    """Made-up runs of up to six rounds, with partial credit: the slowest kind for the paired tests."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq
    from call_lines import turn, write_calls

    from harness.records.layout import RunFolder
    from harness.records.tables.columns import SCHEMAS

    def save(name, columns):
        size = len(columns["run_id"])
        arrays = [
            pa.array(columns[field.name]).cast(field.type)
            if field.name in columns
            else pa.nulls(size, field.type)
            for field in SCHEMAS[name]
        ]
        pq.write_table(pa.Table.from_arrays(arrays, schema=SCHEMAS[name]), folder / f"{name}.parquet")

    def named(pattern, codes):
        return pa.array([pattern.format(code + 1) for code in range(codes.max() + 1)]).take(codes)

    random = np.random.default_rng(0)
    entry, task, attempt = np.indices((entries, tasks, attempts)).reshape(3, -1)
    size, number = len(entry), np.arange(1, 7)
    skill, price = (
        np.linspace(-0.2, -2.9, entries),
        np.geomspace(5, 0.8, entries) * random.uniform(0.4, 1.6, entries),
    )
    pace = skill[entry] + random.normal(0, 0.9, tasks)[task] + random.normal(0, 0.5, size)
    scores = np.minimum(
        1, (np.exp(pace)[:, None] * random.random((size, 6)) * 1.6 / number**0.5).cumsum(axis=1)
    )
    tokens = (random.lognormal(10, 0.6, (size, 6)).cumsum(axis=1) * (1 + entry[:, None] / entries)).astype(
        int
    )
    used = {"tokens": tokens, "turns": tokens // 3000, "cost_usd": tokens * price[entry, None] / 1e6}
    used["agent_s"] = tokens / 300 * price[entry, None] ** 0.5
    last = ((scores == 1) | (tokens > 220_000) | (number == 6)).argmax(axis=1)
    end = np.arange(size), last
    passed, ids = scores[end] == 1, named("run-{}", np.arange(size))
    folder.mkdir()
    outcomes = {
        "run_id": ids,
        "suite": pa.array(["parsers", "emulators"]).take(task % 2),
        "task": named("task-{}", task),
        **dict.fromkeys(("entry", "entry_id"), named("scripted/model-{}", entry)),
        "attempt": attempt + 1,
        "status": pa.array(["failed", "passed"]).take(passed.astype(int)),
        "stop_reason": pa.array(["max_tokens", "max_continuations", "gates_passed"]).take(
            np.where(passed, 2, last == 5)
        ),
        "score": scores[end],
        "first_round_score": scores[:, 0],
        "rounds": last + 1,
        "budget_tokens": tokens[end],
        **{name: used[name][end] for name in ("turns", "cost_usd", "agent_s")},
    }
    save("outcomes", outcomes)
    played = np.nonzero(number <= last[:, None] + 1)
    checks = {"run_id": ids.take(played[0]), "round": played[1] + 1, "gate": named("gate-{}", 0 * played[0])}
    checks |= {"passed": scores[played] == 1, "score": scores[played], "run_score": scores[played]}
    save("gates", checks | {f"used_{name}": values[played] for name, values in used.items()})
    for name in ("usage", "cases"):
        save(name, {"run_id": []})
    # 200 steps of real source text, about 400 kB a run.
    source = "".join(path.read_text() for path in sorted(Path(np.__file__).parent.glob("lib/*.py")))
    for run_id in ids.to_pylist() if conversations else ():
        starts = random.integers(0, len(source) - 2000, 200)
        turns = [turn(text=source[start : start + 2000]) for start in starts]
        write_calls(RunFolder(folder / "runs" / run_id), turns)
    return folder


def made(*arguments, **options):
    # In a process of its own: a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(write_sweep, *arguments, **options).result()


def measure(*arguments):
    """Seconds and peak MB of the whole command."""
    start = time.perf_counter()
    process = subprocess.Popen([HARNESS, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"harness {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def leaderboards(scratch):
    seconds = []
    for tasks in (1000, 10_000):
        sweep = made(scratch / f"{tasks}-tasks", 20, tasks, 5)
        for options in ([], ["--at", "cost_usd=0.2"]):
            taken, memory = min(measure("leaderboard", sweep, *options) for _ in range(3))
            seconds.append(taken)
            print(
                f"{' '.join(['leaderboard', *options])}, {tasks * 100:,} runs: {taken:.2f} s, {memory:.0f} MB"
            )
    print(f"ten times the runs take {seconds[2] / seconds[0]:.1f} times as long")


@contextmanager
def browser_page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 970})
        page.set_default_timeout(300_000)
        yield page


def open_report(sweep, screenshot=None):
    taken, memory = measure("report", sweep, *([] if screenshot else ["--private"]))
    report = sweep / "report.html"
    with browser_page() as page:
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-drawn]")
        drawn = page.evaluate("performance.now()") / 1000
        if screenshot:
            page.screenshot(path=screenshot)
    print(
        f"report: written in {taken:.1f} s and {memory:.0f} MB, {report.stat().st_size / 1e6:.1f} MB,",
        f"opens with every plot drawn in {drawn:.2f} s",
    )


def open_viewer(sweep):
    from call_lines import call, result, turn, write_calls

    from harness.records.layout import RunFolder

    calls = [
        turn(result(str(n - 1), "output\n" * 200), text="Next.", calls=[call(str(n), command="ls")])
        for n in range(1000)
    ]
    write_calls(RunFolder(sweep / "runs" / "run-1"), calls)
    with browser_page() as page:
        page.add_init_script(NOTE_WHEN_TABLES_ARE_PAINTED)
        marks = [time.time()]

        def timed(what, at=None):
            marks.append(at or time.time())
            print(f"view: {what} in {marks[-1] - marks[-2]:.2f} s, {marks[-1] - marks[0]:.2f} s in all")

        with subprocess.Popen([HARNESS, "view", sweep], stdout=subprocess.PIPE, text=True) as viewer:
            try:
                link = viewer.stdout.readline().strip()
                timed("prints its link")
                page.goto(link, wait_until="commit")
                page.wait_for_selector("body[data-drawn]")
                timed("shows every table", page.evaluate("tablesPainted") / 1000)
                timed("then draws every plot")
                page.locator("#runs tbody a").first.click()
                page.get_by_role("button", name="Conversation").click()
                page.wait_for_function("() => document.querySelectorAll('.message').length === 3000")
                timed("opens a conversation of 1,000 turns")
            finally:
                viewer.terminate()


def on_this_suite():
    import numpy as np
    from suite_simulations import DESIGNS, KINDS, power, simulate

    for design in DESIGNS:
        found = np.array([simulate(kind, design, tasks, 2000) for kind, tasks in product(KINDS, (2, 7, 20))])
        print(
            f"{design}: false alarms up to {found[:, 0].max():.1%}; covers at least {found[:, 1].min():.1%}",
            f"of scores and {found[:, 2].min():.1%} of differences",
        )
    for gap, count in product((0.2, 0.1), (1, 5)):
        print(f"7 tasks, {count} attempts: finds a gap of {gap} in {power(gap, 7, count, 2000):.1%}")


def coverage():
    import numpy as np
    from scipy.stats import t
    from score_populations import POPULATIONS, sample_task_means

    from harness.analysis.statistics.across_tasks import interval

    def normal(means, attempts):
        half = 1.96 * means.std(axis=1, ddof=1) / means.shape[1] ** 0.5
        return means.mean(axis=1) - half, means.mean(axis=1) + half

    def wilson(means, attempts):
        tasks, p = means.shape[1], means.mean(axis=1)
        variance = means.var(axis=1, ddof=1) / tasks
        n = np.where(variance > 0, p * (1 - p) / np.maximum(variance, 1e-300), tasks).clip(
            tasks, tasks * attempts
        )
        z = t.ppf(0.975, tasks - 1)
        half = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
        return [(p + z**2 / (2 * n) + side * half) / (1 + z**2 / n) for side in (-1, 1)]

    methods = {
        "ours": lambda means, _: interval(means, means),
        "Wilson, effective n": wilson,
        "1.96 SE": normal,
    }
    for tasks, (name, method) in product((7, 20, 89), methods.items()):
        random, covered, widths = np.random.default_rng(0), [], []
        for population, attempts in product(POPULATIONS, (1, 3, 10)):
            low, high = method(sample_task_means(random, population, 4000, tasks, attempts), attempts)
            truth = POPULATIONS[population].mean
            covered.append(np.mean((low <= truth) & (truth <= high)))
            widths.append(np.mean(high - low))
        print(
            f"{tasks} tasks, {name}: covers {min(covered):.1%} to {max(covered):.1%},",
            f"width {np.mean(widths):.2f}",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "viewer", "statistics"])
    parser.add_argument("--screenshot", type=Path, help="only take a picture of a small report")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if args.screenshot:
            open_report(made(scratch / "synthetic-example", 5, 40, 3), args.screenshot)
            sys.exit()
        if "speed" in args.parts:
            leaderboards(scratch)
            open_report(made(scratch / "1000-runs", 5, 50, 4, conversations=True))
        if "viewer" in args.parts:
            open_viewer(made(scratch / "10000-runs", 20, 100, 5))
        if "statistics" in args.parts:
            on_this_suite()
            coverage()
