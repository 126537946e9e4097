"""Runs a test command on the submission in the current folder, and scores the JUnit XML that it writes.

Exits 0 when every test passes, 1 when one does not, and 2 when the set-up is at fault.
"""

import argparse
import codecs
import glob
import os
import re
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

# `python3 -I` leaves the script's own folder off the path.
sys.path.insert(0, str(Path(__file__).resolve().parent))

import program

if __name__ == "__main__":
    program.begin()

from xml.etree import ElementTree

from clock import SUBMISSION_UID
from expected_tests import conclude, read_expected, read_kept
from report import ReportedCase, write_report
from unprivileged import SameUser, UnprivilegedUser

MAX_XML_BYTES = 32 << 20
# A skip is a failure: submitted code can ask for one.
NOT_PASSED = ("failure", "error", "skipped")
# Runners have many words for the rest, so any other value of `status` or `result` is not a pass.
PASSED = re.compile(r"|run|ok|pass(ed)?|success(ful)?|succeeded|completed?", re.IGNORECASE)
# XML forbids these even as references, but runners copy them from a test's coloured output.
FORBIDDEN = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#0*([0-8]|1[124-9]|2[0-9]|3[01]);|&#x0*([0-8bcef]|1[0-9a-f]|d[89a-f][0-9a-f]{2}|fff[ef]);",
    re.IGNORECASE,
)


def parse_arguments() -> argparse.Namespace:
    parser = program.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--run", required=True, help="a shell command that runs the tests")
    add("--xml", required=True, help="the file that it writes, or a pattern with * and **")
    add("--expect", type=Path, help="a file of the tests that count, as CLASSNAME::NAME")
    add("--keep", type=Path, help="a file of tests that earn nothing, and of which none may fail")
    add("--list", action="store_true", help="report every test and give no score: for making those files")
    add("--timeout", type=program.seconds, default=240, help="seconds for the command (default: %(default)s)")
    add("--same-user", action="store_true", help="keep your own rights: for trying your own code only")
    arguments = parser.parse_args()
    if not (arguments.expect or arguments.list):
        parser.error("the following arguments are required: --expect")
    return arguments


class _WithoutDoctype(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, whose entities could expand without limit")


def as_text(xml: bytes) -> str:
    """As the runner meant it. One stray byte in a test's output must not cost every test its result."""
    declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']((?!utf)[\w-]+)""", xml, re.IGNORECASE)
    encoding = declared[1].decode() if declared else "utf-8-sig"
    if xml.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    return FORBIDDEN.sub("\ufffd", xml.decode(encoding, errors="replace")).strip()


def parse_junit(xml: bytes) -> Iterator[tuple[str, str]]:
    """Each test's name and its problem, which is "" for a pass."""
    root = ElementTree.fromstring(as_text(xml), ElementTree.XMLParser(target=_WithoutDoctype()))
    for case in root.iterfind(".//{*}testcase"):
        name = "::".join(filter(None, [case.get("classname"), case.get("name")])).replace("\n", " ").strip()
        problem = ""
        for key in ("result", "status"):
            if not PASSED.fullmatch(case.get(key, "").strip()):
                problem = f"its {key} is {case.get(key)}"
        for child in case:
            tag = child.tag.rpartition("}")[2].lower()
            if tag in NOT_PASSED:
                problem = f"{tag}: {child.get('message') or (child.text or '').strip()}".removesuffix(": ")
        yield name, problem


def read_plain_file(path: str) -> bytes:
    """Root must not be led to a private file, or hang on a pipe."""
    status = os.lstat(path)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a plain file")
    if status.st_size > MAX_XML_BYTES:
        raise ValueError(f"it is larger than {MAX_XML_BYTES >> 20} MiB")
    return Path(path).read_bytes()


def matching(pattern: str, uid: int) -> dict[str, int]:
    """That user's own files, each with the time that it last changed, which no user can set."""
    found = {path: os.lstat(path) for path in sorted(glob.glob(pattern, recursive=True))}
    return {path: status.st_ctime_ns for path, status in found.items() if status.st_uid == uid}


def main() -> bool:
    arguments = parse_arguments()
    expected = [] if arguments.list else read_expected(arguments.expect)
    kept, report = read_kept(arguments.keep), program.report_path()
    user = (
        SameUser() if arguments.same_user else UnprivilegedUser(Path.cwd(), [report.parent] if report else [])
    )
    uid = os.geteuid() if arguments.same_user else SUBMISSION_UID
    planted = matching(arguments.xml, uid)
    ended = user.run(["/bin/sh", "-c", arguments.run], arguments.timeout, keep_bytes=1500)
    problems: dict[str, str] = {}
    log = [
        "The command " + ("timed out." if ended.exit_code is None else f"exited with code {ended.exit_code}.")
    ]
    written = [path for path, at in matching(arguments.xml, uid).items() if planted.get(path) != at]
    for path in written:
        try:
            for name, problem in parse_junit(read_plain_file(path)):
                problems[name] = problems.get(name) or problem
        except (OSError, ValueError, LookupError, ElementTree.ParseError) as error:
            log.append(f"{path!a} was not read: {error}.")
    if not written:
        log.append(f"It wrote no {arguments.xml}.")
    if arguments.list:
        write_report(0, [ReportedCase(name, not problem) for name, problem in problems.items() if name])
        print(*log[:10], ended.output, sep="\n")
        return False
    others = sorted(problems.keys() - {*expected, *kept})
    if others:
        log.append(f"Tests that it reported but that do not count: {len(others)}, such as {others[0][:200]}")
    return conclude(expected, problems, "\n".join([*log[:10], ended.output]), kept)


if __name__ == "__main__":
    sys.exit(program.run(main))
