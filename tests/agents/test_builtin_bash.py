"""The built-in agent's commands, in images that set themselves up in .bashrc."""

import pytest
from support import write_task

BASHRC = r"""
case $- in *i*) ;; *) return ;; esac
echo Welcome; echo read >> /tmp/reads
export PATH=/opt/env/bin:$PATH AWKWARD='a "b" $c
d'
shopt -s extglob
conda() { case $1 in @(activate|run)) echo "conda-$1" ;; esac; }
alias rm='rm -i'
cd /
"""


@pytest.fixture
def run(harness, hosted, tmp_path):
    def commands(*shell, bashrc=BASHRC, dockerfile="USER 0"):
        recipe = f"FROM harness-base\nENV HOME=/home/me\nCOPY bashrc /home/me/.bashrc\n{dockerfile}"
        task = write_task(tmp_path / "task", {"Dockerfile": recipe, "bashrc": bashrc})
        model = hosted.model(turns=[{"shell": command} for command in (*shell, "touch done")])
        assert harness("run", f"tasks={task}", *model).result == ("passed", "gates_passed", 1)
        results = [message.text for message in hosted.calls[-1].history if message.role == "tool"]
        return [result.removesuffix("\n[exit code 0]") for result in results[:-1]]

    return commands


def test_commands_have_what_bashrc_activates_and_it_is_read_once(run):
    assert run(
        'echo "${PATH%%:*} $AWKWARD $PWD $BASH_ENV $OWN"',
        "conda activate; touch x; rm x; ls",
        "cat /tmp/reads",
        dockerfile="RUN echo OWN=own > /env.sh\nENV BASH_ENV=/env.sh\nUSER 4321",
    ) == ['/opt/env/bin a "b" $c\nd /workspace /env.sh own', "conda-activate", "read"]


def test_a_change_to_bashrc_is_seen_by_the_next_command(run):
    seen = run("sleep 0.05; echo 'export NEW=new' >> ~/.bashrc", "echo $NEW $BASH_ENV", "cat /tmp/reads")
    assert seen[1:] == ["new", "read\nread"]


@pytest.mark.parametrize("bashrc", ["sleep 500", "exec sh"])
def test_a_bashrc_that_never_returns_costs_no_command(run, bashrc, monkeypatch):
    monkeypatch.setattr("harness.agents.builtin.bash.BASHRC_S", 1)
    assert run("echo fine", bashrc=bashrc) == ["fine"]
