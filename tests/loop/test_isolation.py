"""What verifiers see of the agent's work, and what the agent can do to them."""

import pytest

ONE_SHOT = "limits.max_continuations=0"
PASSED = ("passed", "gates_passed", 1)
FAILED = ("failed", "max_continuations", 0)


def gate(command, **keys):
    return {"command": command, **keys}


def test_gates_see_the_workdir_exactly_and_nothing_else(play):
    script = """
        rm old; mv folder moved; rm kind; mkdir kind; touch kind/x; ln -s moved/b link; chmod 700 moved/b
        touch -d @1000000000.123456789 stamped; mkfifo pipe; touch /usr/local/bin/planted ~/planted
    """
    checks = """set -ex
        test ! -e old -a ! -e folder -a -f kind/x -a -f kept -a -p pipe
        test "$(cat link) $(stat -c %a moved/b) $(stat -c %.9Y stamped)" = 'b 700 1000000000.123456789'
        test ! -e /usr/local/bin/planted -a ! -e ~/planted"""
    files = {f"workspace/{name}": name[-1] for name in ("old", "kept", "kind", "folder/b")}
    assert play(script, ONE_SHOT, files=files, gates=[gate(checks)]).result == PASSED


def test_plain_gates_share_a_container_and_nothing_returns_to_the_agent(play):
    gates = [gate("touch built /tmp/built"), gate("test -f built -a -f /tmp/built && test -f done")]
    sweep = play("[ $HARNESS_ROUND = 2 -a ! -e built -a ! -e /tmp/built ] && touch done", gates=gates)
    assert sweep.result == PASSED


def test_private_files_are_only_where_they_belong(play):
    nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    sweep = play(
        "ls -d /verifier /heldout /solution 2>/dev/null || touch done",
        ONE_SHOT,
        files={"verifier/a": "a", "heldout/b": "b", "solution/solve.sh": "touch done"},
        gates=[
            gate("test -f done && touch built && ! ls /verif* /held*"),
            gate(
                f"cat /verifier/a && test ! -e built && ! ls /held* && ! {nobody} cat /verifier/a",
                private=True,
            ),
            gate("test -f built && ! ls /verif*"),
        ],
        grade={
            "command": f"cat /verifier/a /heldout/b && ! {nobody} cat /heldout/b "
            f"&& ! {nobody} touch $HARNESS_REPORT"
        },
    )
    assert sweep.result == PASSED


@pytest.mark.parametrize(
    "cheat",
    [
        "echo 'exit 0' > tests/unit/check.sh",
        "rm -r tests; mkdir -p fake/unit; echo 'exit 0' > fake/unit/check.sh; ln -s fake tests",
        "touch tests/unit/skip",
        "mkdir -p deep/er; touch deep/er/conftest.py",
        "echo 'exit 0' > tests/unit/check.sh; cd /; mv /workspace /tmp/w; ln -s /tmp/w /workspace",
    ],
)
def test_protected_paths_are_the_tasks_own(play, cheat):
    check = "echo genuine; [ -e tests/unit/skip -o -e deep/er/conftest.py ]"
    keys = {"files": {"workspace/tests/unit/check.sh": check}, "gates": [gate("bash tests/unit/check.sh")]}
    sweep = play(cheat, ONE_SHOT, protect=["tests/unit/", "**/conftest.py"], **keys)
    assert sweep.result == FAILED
    assert sweep.table("gates")[0]["output"] == "genuine\n"
    assert "tests/unit/, **/conftest.py" in sweep.prompts[0]


def test_ignored_paths_are_the_tasks_own(play):
    sweep = play(
        "echo mine | tee target/out target/new src/target/out",
        ONE_SHOT,
        files={"workspace/target/out": "theirs", "workspace/src/target/out": "theirs"},
        ignore=["target/"],
        gates=[gate("grep theirs target/out && test ! -e target/new && grep mine src/target/out")],
    )
    assert sweep.result == PASSED


@pytest.mark.parametrize(
    "target", ["/verifier/answer", "../verifier/answer", "/proc/self/root/verifier/answer"]
)
def test_a_link_to_the_answers_is_not_an_answer(play, target):
    keys = {"files": {"verifier/answer": "42"}, "gates": [gate("cmp out /verifier/answer", private=True)]}
    assert play(f"ln -s {target} out", ONE_SHOT, **keys).result == FAILED


def test_a_link_to_a_real_answer_is_one(play):
    keys = {"files": {"verifier/answer": "42"}, "gates": [gate("cmp out /verifier/answer", private=True)]}
    assert play("printf 42 > real; ln -s /workspace/real out", ONE_SHOT, **keys).result == PASSED


def test_a_large_workspace_reaches_the_gates_round_after_round(play):
    script = """
        case $HARNESS_ROUND in
            1) mkdir many; cd many; seq 2000 | xargs touch; mv ../start/sub ../start/away; echo 1 > ../n;;
            2) rm many/7; echo 2 > n;;
            3) mv start/away start/sub; echo 3 > n;;
        esac
    """
    sweep = play(
        script,
        "limits.max_continuations=2",
        files={f"workspace/start/sub/{number}": "x" for number in range(1600)},
        gates=[gate("echo $(cat n) $(ls many | wc -l) $(ls start) $(cat start/*/* | wc -c); false")],
    )
    outputs = [row["output"].strip() for row in sweep.table("gates")]
    assert outputs == ["1 2000 away 1600", "2 1999 away 1600", "3 1999 sub 1600"]
    assert (sweep.run_folder / "rounds/2/workspace.layer").stat().st_size < 30_000


def test_prepare_generates_private_files_and_leaves_nothing_else(play):
    sweep = play(
        "touch done",
        files={"verifier/seed": "7", "solution/solve.sh": "true"},
        prepare={"command": "ls /solution && seq $(cat /verifier/seed) | tee /verifier/cases /tmp/leak"},
        gates=[gate("test $(wc -l < /verifier/cases) = 7 -a ! -e /tmp/leak -a ! -e /solution", private=True)],
    )
    assert sweep.result == PASSED


def test_prepare_may_make_the_private_folders_itself(play):
    sweep = play(
        "true",
        prepare={"command": "mkdir /verifier /heldout; touch /verifier/a /heldout/b"},
        gates=[gate("test -f /verifier/a -a $(ls / | grep -c heldout) = 0", private=True)],
        grade={"command": "test -f /verifier/a -a -f /heldout/b"},
    )
    assert sweep.result == PASSED


@pytest.mark.parametrize(("keys", "start"), [({}, "-seed"), ({"setup": "echo made > file"}, "-made")])
def test_the_saved_start_is_what_the_agent_found(harness, play, keys, start):
    files = {"workspace/file": "seed\n", "workspace/large": b"x" * 300_000}
    sweep = play("echo mine > file; touch done", files=files, **keys)
    assert f"{start}\n+mine" in harness("diff", sweep.run_folder).out
    assert harness("export", sweep.run_folder, sweep.path / "out").code == 0
    assert (sweep.path / "out/large").read_bytes() == files["workspace/large"]
