"""Each run has GPUs of its own. The engine is real, and NVIDIA's hook is played by `nvidia_hook.py`."""

import pytest
from gpu_suite import assert_packed, write_gpu_suite

pytestmark = [pytest.mark.xdist_group("tls"), pytest.mark.usefixtures("tls_engine")]


def test_no_two_runs_share_a_gpu_and_the_task_that_needs_all_keeps_its_turn(harness, tmp_path):
    assert_packed(harness("run", *write_gpu_suite(tmp_path)), {"0", "1"})


def test_only_the_visible_devices_are_used_whatever_the_concurrency(harness, tmp_path, monkeypatch):
    settings = [*write_gpu_suite(tmp_path), "concurrency=4"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,6")
    assert_packed(harness("run", *settings), {"3", "6"})

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    refused = harness("run", *settings)
    assert refused.code == 2 and "suite/c asks for gpus=2, and the engine has 1" in refused.err


def test_no_grade_shares_the_gpu_with_the_agent(play):
    grade = {"command": """echo "{\\"score\\": 0.$(cat n)}" > $HARNESS_REPORT; false"""}
    script = "sleep $((HARNESS_ROUND * 2 - 2)); echo $HARNESS_ROUND > n"
    sweep = play(script, "limits.max_continuations=1", resources={"gpus": 1}, grade=grade)
    assert (sweep.outcome["first_round_score"], sweep.outcome["score"]) == (0.1, 0.2)
    assert sweep.events("graded")[0]["at"] > sweep.events("worked")[-1]["at"]
