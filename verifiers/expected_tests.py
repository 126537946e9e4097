"""What both adapters do with test results: hold them against the expected tests, score them and say why."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from program import fault_in
from report import ReportedCase, write_report

MAX_FAILURES_SHOWN = 8
MAX_PROBLEM_CHARS = 600
NEVER_REPORTED = "never reported"
# A test can be called `#add works`, so a comment needs a space after its mark.
_COMMENT = re.compile(r"#+(\s|$)")


def read_expected(path: Path, *, may_be_empty: bool = False) -> list[str]:
    """One test's name a line."""
    try:
        if not path.is_file():
            raise fault_in(path, f"{path} names no test: there is no such file")
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise fault_in(path, f"cannot read the expected tests in {path}, as UTF-8: {error}") from None
    lines = [line.strip() for line in text.split("\n")]
    names = [re.sub(r"^\\#", "#", line) for line in lines if line and not _COMMENT.match(line)]
    if not (names or may_be_empty):
        raise fault_in(path, f"{path} names no test")
    return names


def read_kept(path: Path | None) -> list[str]:
    return read_expected(path, may_be_empty=True) if path else []


def conclude(
    expected: Iterable[str], problems: Mapping[str, str], log: str, kept: Collection[str] = ()
) -> bool:
    """Reports, and says whether all passed. `problems` has every test that finished, with "" for a pass.

    The `kept` tests passed at the start. They earn nothing, and one that fails loses everything.
    """
    verdicts = {name: problems.get(name, NEVER_REPORTED) for name in [*expected, *kept]}
    failed = {name: problem for name, problem in verdicts.items() if problem}
    earning, regressions = verdicts.keys() - kept, failed.keys() & kept
    passed = len(earning - failed.keys())
    score = passed / len(earning) if earning and not regressions else 0
    write_report(score, [ReportedCase(name, not problem, problem) for name, problem in verdicts.items()])
    print(f"Score {score:.4f}: {passed} of {len(earning)} tests{' that earn credit' * bool(kept)} pass.")
    if regressions:
        print(f"Tests that passed at the start and no longer do: {len(regressions)}.")
    for name, problem in list(failed.items())[:MAX_FAILURES_SHOWN]:
        print(f"\nFAILED {name}\n  " + problem[:MAX_PROBLEM_CHARS].replace("\n", "\n  "))
    if len(failed) > MAX_FAILURES_SHOWN:
        print(f"\nand {len(failed) - MAX_FAILURES_SHOWN} more")
    if log.strip() and (NEVER_REPORTED in failed.values() or not verdicts):
        print(f"\n{log.strip()}")
    return bool(earning) and not failed
