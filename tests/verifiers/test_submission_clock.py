"""The limits of the adapters and the case runner count the submission's time, and not the host's."""

import pytest
from emulators.emulator_box import RUNNER, Box

BURN = "import time\nwhile time.process_time() < 0.25: pass\n"
# Root's, and no part of the verifier: they stand for the host's other work. The submission gets a tenth.
CROWD = "for i in $(seq 9); do timeout 120 sh -c 'while :; do :; done' >/dev/null 2>&1 & done"
PYTEST = "python3 -I /harness/verifiers/pytest_adapter.py --black-box /verifier"
JUNIT = "python3 -I /harness/verifiers/junit_adapter.py --expect /verifier/expected --xml r.xml --timeout 1"


@pytest.fixture(scope="module")
def box():
    box = Box()
    box.write("/verifier/cases", "timeout 1\ntest a\n> ?y\n< y=1\n")
    box.write("/verifier/expected", "a\n")
    box.write("/verifier/test_a.py", "def test_a(submission): submission.run('python3 a.py', timeout_s=1)")
    yield box
    box.close()


@pytest.mark.parametrize(
    "command",
    [f"{RUNNER} /verifier/cases --build true --run 'python3 a.py'", f"{JUNIT} --run 'python3 a.py'"],
)
def test_a_correct_solution_passes_on_a_busy_host(box, command):
    answers = """open('r.xml', 'w').write('<a><testcase name="a"/></a>'); print('case=0 y=1')"""
    box.submit({"a.py": BURN + answers})
    core = "taskset -pc $(taskset -pc $$ | grep -o '[0-9]*$') $$ >/dev/null"
    script = f"{core}; {CROWD}; trap 'kill $(jobs -p)' EXIT; cd /workspace; {command}"
    assert "Score 1.0000" in box.shell(script).stdout


@pytest.mark.parametrize(
    "code",
    [
        "import time; time.sleep(600)",
        "while True: pass",
        "import os\nwhile True: os.system('true')",
        "import threading; threading.Thread(target=lambda: all(iter(lambda: 1, 0))).start()",
    ],
)
def test_sleeping_and_spinning_both_use_up_the_limit(box, code):
    box.submit({"a.py": code})
    # Under the backstop alone it would last 50 s, and `timeout` would end the adapter first.
    assert "timed out after 1 s" in box.verify(f"timeout 45 {PYTEST}").failed["test_a.py::test_a"]
