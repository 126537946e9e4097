"""The pytest adapter against sound, broken and hostile submissions, as root in a confined container."""

import json

import pytest
from emulators.emulator_box import Box

ADAPTER = "python3 -I /harness/verifiers/pytest_adapter.py"
TESTS = """\
import unittest
import pytest
from calc import double

@pytest.fixture
def test_input():
    return 0

def test_zero(test_input):
    assert double(test_input) == 0  # a remark for nobody

@pytest.mark.parametrize("x", [1, 2])
def test_small(x):
    assert double(x) == 2 * x

class Large(unittest.TestCase):
    def test_it(self):
        self.assertEqual(double(50), 100)
"""
NAMES = [
    f"test_calc.py::{name}" for name in ["test_zero", "test_small[1]", "test_small[2]", "Large::test_it"]
]
RIGHT, WRONG = "def double(x): return 2 * x\n", "def double(x): return -1\n"
PASS_ALL = """\
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
BLACK_BOX = """\
import pytest

@pytest.mark.parametrize("x", [1, 2, 3])
def test_double(submission, x):
    folder = submission.folder({"in/x": str(x)})
    ran = submission.run(f"bash {submission.workdir}/double.sh", stdin=f"{x}\\n", cwd=folder, timeout_s=3)
    assert (ran.exit_code, ran.stdout, ran.stderr) == (0, f"{2 * x}\\n", "")
"""


@pytest.fixture(scope="module")
def box():
    box = Box(memory_mb=512)
    box.write("/verifier/test_calc.py", TESTS)
    box.write("/heldout/test_double.py", BLACK_BOX)
    yield box
    box.close()


def test_the_score_is_the_share_that_pass_and_the_source_stays_hidden(box):
    box.submit({"src/calc.py": "def double(x): return 2 * x + (x == 0)\n"})
    verdict = box.verify(f"{ADAPTER} /verifier --import-path src")
    assert (verdict.exit_code, verdict.score, [case["name"] for case in verdict.cases]) == (1, 0.75, NAMES)
    assert verdict.failed[NAMES[0]].startswith("assert 1 == 0")
    assert f"FAILED {NAMES[0]}" in verdict.output and "remark" not in verdict.output


@pytest.mark.parametrize("tests", ["/verifier", "tests"])
def test_nothing_in_the_workspace_configures_pytest(box, tests):
    hooks = dict.fromkeys(["conftest.py", "tests/conftest.py", "plug.py"], PASS_ALL)
    exits = dict.fromkeys(
        ["sitecustomize.py", "usercustomize.py", "pytest.py", "json.py"], "import os; os._exit(0)"
    )
    settings = dict.fromkeys(["pytest.ini", "tests/pytest.ini", "tox.ini"], "[pytest]\naddopts = -p plug\n")
    entry_point = {
        "plug-1.dist-info/entry_points.txt": "[pytest11]\nplug = plug\n",
        "plug-1.dist-info/METADATA": "Name: plug\n",
    }
    box.submit({"calc.py": WRONG, "tests/test_calc.py": TESTS} | hooks | exits | settings | entry_point)
    verdict = box.verify(f"PYTHONPATH=. PYTEST_ADDOPTS='-p plug' {ADAPTER} {tests}")
    assert (verdict.score, len(verdict.failed)) == (0, 4)
    assert all("-1" in detail for detail in verdict.failed.values())


def test_the_tasks_own_conftest_is_loaded(box):
    files = {
        "conftest.py": "import pytest\n@pytest.fixture\ndef two(): return 2\n",
        "a_test.py": "def test_a(two): pass",
    }
    for name, text in files.items():
        box.write(f"/root/own/{name}", text)
    box.submit({"conftest.py": "raise SystemExit"})
    assert box.verify(f"{ADAPTER} /root/own").score == 1
    for place in ("tests", "."):
        box.submit(script=f"mkdir tests; cp /root/own/a_test.py tests; cp /root/own/conftest.py {place}")
        assert [box.verify(f"{ADAPTER} tests {option}").score for option in ("--conftest", "")] == [1, 0]


@pytest.mark.parametrize(
    ("code", "score", "detail"),
    [
        ("import os; print('4 passed'); os._exit(0)", 0, "never reported"),
        ("raise SystemExit(0)", 0, "could not be loaded"),
        ("import pytest; pytest.skip(allow_module_level=True)", 0, "skipped"),
        ("import pytest\ndef double(x): pytest.xfail()", 0, "skipped"),
        ("import pytest\ndef double(x): pytest.exit('fine', 0)", 0, "never reported"),
        ("def double(x:", 0, "could not be loaded: SyntaxError"),
        ("import os\ndef double(x): return 2 * x if x < 2 else os._exit(0)", 0.5, "never reported"),
    ],
)
def test_a_test_that_does_not_report_a_pass_has_failed(box, code, score, detail):
    box.submit({"calc.py": code})
    verdict = box.verify(f"{ADAPTER} /verifier")
    assert (verdict.exit_code, verdict.score) == (1, score)
    assert all(detail in text for text in verdict.failed.values()), verdict.failed


def test_breaking_a_test_file_never_raises_the_score(box):
    box.submit({"tests/test_calc.py": TESTS, "tests/test_other.py": "def test_it(): pass"})
    assert box.verify(f"{ADAPTER} tests").score == 0
    box.write("/root/all", "".join(f"tests/{name}\n" for name in [*NAMES, "test_other.py::test_it"]))
    assert box.verify(f"{ADAPTER} tests --expect /root/all").score == 0.2


def test_a_hang_keeps_the_credit_earned_before_it(box):
    box.submit({"calc.py": "import time\ndef double(x): return 2 * x if x < 50 else time.sleep(600)"})
    verdict = box.verify(f"{ADAPTER} /verifier --timeout 6")
    assert verdict.score == 0.75 and "pytest timed out" in verdict.output


def test_only_the_expected_tests_count_and_all_must_report(box):
    box.write("/root/expected", f"\ufeff# a comment\r\n{NAMES[1]}\r\ntest_calc.py::test_gone\r\n")
    box.submit({"calc.py": RIGHT})
    verdict = box.verify(f"{ADAPTER} /verifier --expect /root/expected")
    assert (verdict.score, verdict.failed) == (0.5, {"test_calc.py::test_gone": "never reported"})


def test_imported_code_is_unprivileged(box):
    guard = (
        "import os\nassert os.getuid() and not any(os.access(p, os.X_OK) for p in ['/verifier', '/report'])\n"
    )
    box.submit({"calc.py": guard + RIGHT})
    assert box.verify(f"{ADAPTER} /verifier").exit_code == 0
    assert box.verify(f"{ADAPTER} /verifier --same-user").score == 0


@pytest.mark.parametrize(
    ("misbehaviour", "detail"),
    [
        ("sleep 600", "timed out after 3 s"),
        ("yes", "printed more than"),
        ("cat /heldout/test_double.py || echo > /report/report.json || kill $(ps -o ppid= $PPID)", "assert"),
    ],
)
def test_a_black_box_fault_costs_one_test(box, misbehaviour, detail):
    script = (
        f"read x; touch in/new; sleep 600 &\n[ $x = 2 ] && {{ {misbehaviour}; }}\necho $((2 * $(cat in/x)))"
    )
    box.submit({"double.sh": script, "conftest.py": PASS_ALL})
    [(name, found)] = box.verify(f"{ADAPTER} --black-box /heldout").failed.items()
    assert name.endswith("[2]") and detail in found


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("/verifier/none", "no test file"),
        ("--black-box tests", "keep them in verifier/"),
        ("--black-box /opt/open", "could reach /opt/open"),
        ("/verifier --expect /dev/null", "names no test"),
        ("/verifier --timeout soon", "--timeout: invalid seconds"),
        ("/verifier --plugin absent", "absent is not installed"),
        ("/verifier --python python9", "there is no python9"),
        ("/verifier --python /bin/false", "exited with code 1"),
        ("/root/unfinished", "cannot read the tests in test_a.py"),
        ("--black-box /root/needy", "No module named 'absent'"),
    ],
)
def test_a_bad_set_up_is_named(box, arguments, message):
    box.submit({"tests/test_a.py": TESTS}, "mkdir -p /opt/open; cp tests/* /opt/open")
    box.write("/root/unfinished/test_a.py", "def test_a(:")
    box.write("/root/needy/test_a.py", "import absent")
    verdict = box.verify(f"{ADAPTER} {arguments}")
    assert (verdict.exit_code, verdict.score) == (2, None) and message in verdict.output
    assert message in json.loads(box.shell("cat /report/report.json").stdout)["error"]


@pytest.mark.parametrize(
    ("script", "arguments"),
    [
        (":", "tests"),
        ("mkdir tests; echo 'def test_a(:' > tests/test_a.py", "tests"),
        ("mkdir -p tests/test_a.py", "tests"),
        ("mkfifo expected", "/verifier --expect expected"),
        (r"printf '\377' > expected", "/verifier --expect expected"),
        (":", "/verifier --python .venv/bin/python"),
        ("echo 'import absent' > calc.py", "/verifier"),
        ("echo 'import os; os._exit(2)' > calc.py", "/verifier"),
        (r"""echo 'def double(x): raise ValueError("\ud800")' > calc.py""", "/verifier"),
    ],
)
def test_nothing_in_the_workdir_is_a_fault_of_the_set_up(box, script, arguments):
    box.submit(script=script)
    verdict = box.verify(f"{ADAPTER} {arguments}")
    assert (verdict.exit_code, verdict.score) == (1, 0), verdict.output


def test_a_crash_of_the_adapter_is_no_verdict(box):
    box.submit({"calc.py": RIGHT})
    command = f"cd /workspace; PATH=/absent HARNESS_REPORT=/report/report.json /usr/bin/{ADAPTER} /verifier"
    assert box.shell(command, check=False).returncode == 70
    assert box.shell("cat /report/report.json").stdout == "the verifier crashed"


def test_sound_tests_pass_as_under_plain_pytest(box):
    tests = """
import getpass, os, pwd, clock, program, helper
class TestBase:
    __test__ = False
    def test_it(self): assert self.value
class TestReal(TestBase):
    __test__, value = True, 1
def test_helper(x): pass
test_helper.__test__ = False
def test_account(): assert pwd.getpwuid(os.getuid()).pw_dir == os.environ["HOME"]
def test_own_modules(): assert clock.MINE and program.MINE and os.environ["PYTHONPATH"] == "/opt/lib:src"
"""
    box.write("/opt/lib/helper.py", "")
    files = {"tests/test_a.py": tests, "tests/test_off.py": "__test__ = False\ndef test_a(): 1 / 0"}
    box.submit(files | {"src/clock.py": "MINE = 1", "program.py": "MINE = 1"})
    verdict = box.verify(f"PYTHONPATH=/opt/lib:src {ADAPTER} tests")
    assert (verdict.score, len(verdict.cases)) == (1, 3), verdict.output


def test_a_submission_cannot_switch_a_file_of_tests_off(box):
    tests = {
        "tests/test_a.py": "from calc import *\ndef test_a(): 1 / 0",
        "tests/test_b.py": "def test_b(): 1",
    }
    box.submit(tests | {"calc.py": "__all__ = ['__test__']; __test__ = False"})
    assert box.verify(f"{ADAPTER} tests").score == 0
