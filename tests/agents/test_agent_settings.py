"""What an agent is given is part of its entry, and what it cannot be given is refused."""

import json
import shutil

import pytest
from support import write_files
from test_extensions import files, skill  # noqa: F401

from harness.config.compose import compose_jobs
from harness.config.settings import Job
from harness.schema import parse
from harness.sweep.entry import labels
from harness.sweep.planning import make_plan

pytestmark = pytest.mark.usefixtures("files", "harness")
USUAL = ["tasks=task", "model=scripted/demo"]


def entries(*settings):
    jobs = compose_jobs([*USUAL, *settings], multirun=True)
    return make_plan([parse(Job, job, "settings") for job in jobs]).entries


@pytest.mark.parametrize(
    ("setting", "file"),
    [
        ("instructions={}/AGENTS.md", "AGENTS.md"),
        ("skills={}/skills", "skills/any folder/notes.txt"),
        ("mcp_servers={}/mcp/.mcp.json", "mcp/server.py"),
    ],
)
def test_files_count_by_content_and_not_by_path(setting, file, tmp_path, tmp_path_factory):
    copy = shutil.copytree(tmp_path, tmp_path_factory.mktemp("other") / "copy")
    key = setting.partition("=")[0]
    without, given = entries(f"{key}=null,{setting.format('.').partition('=')[2]}")
    assert without.id == entries()[0].id != given.id == entries(setting.format(copy))[0].id
    assert str(tmp_path) not in json.dumps(given.settings)
    write_files(copy, {file: "Something else."})
    assert entries(setting.format(copy))[0].id != given.id


def test_an_ablation_is_one_override_and_names_its_entries():
    without, given, oracle = labels(entries("agent=codex,oracle", "instructions=null,AGENTS.md"))
    assert (without, oracle) == ("codex scripted/demo", "oracle")
    assert "instructions=AGENTS.md" in given


def test_where_an_agent_would_keep_them_is_no_part_of_an_entry_without_them():
    assert len(entries("agent=codex", "agent.cli.extensions.skills=here,there")) == 1
    assert len(entries("agent=codex", "agent.cli.extensions.skills=here,there", "skills=skills")) == 2


def test_servers_are_the_same_however_they_are_written(tmp_path):
    write_files(tmp_path, {"servers.yaml": "a: {type: stdio, command: x, args: [1]}\nb: null"})
    ways = ["=servers.yaml", "=[servers.yaml]", "={a:{command:x,args:[1]}}", "=[{name:a,command:x,args:[1]}]"]
    assert len({entries(f"mcp_servers{way}")[0].id for way in ways}) == 1


def test_a_servers_words_are_taken_as_typed(tmp_path):
    write_files(tmp_path, {"servers.yaml": "a: {command: x, args: [1.10, 010], env: {A: off, B: true}}"})
    server = entries("mcp_servers=servers.yaml")[0].agent.extensions.mcp_servers["a"]
    assert (server.args, server.env) == (["1.10", "010"], {"A": "off", "B": "true"})


def test_an_agents_own_key_is_for_the_agents_that_have_it(tmp_path):
    write_files(tmp_path, {"agent.sh": ""})
    own = ["agent.builtin.system_prompt=A,B", "agent.cli.install_timeout_s=7", "agent.script=agent.sh"]
    swept = entries("agent=builtin,codex,prime_agent,script,nop", *own, "agent.from=mcp")
    first, second, codex, prime, script, _ = (entry.agent for entry in swept)
    assert (first.builtin.system_prompt, second.builtin.system_prompt) == ("A", "B")
    assert (codex.cli.install_timeout_s, codex.source, prime.source.name) == (7, None, "mcp")
    assert script.script.name == "agent.sh"


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ("agent=codex,pi agent.builtin.system_prompt=A", "agent.builtin needs agent=builtin"),
        ("agent=codex,builtin agent.builtin.system_promt=A", "did you mean 'system_prompt'"),
        ("agent=pi,mini_swe_agent skills=skills", "agent=mini_swe_agent cannot be given skills="),
        ("agent=script agent.script=AGENTS.md instructions=AGENTS.md", "cannot be given instructions="),
        ("instructions=absent.md", "absent.md: No such file"),
        ("instructions=skills", "Is a directory"),
        ("skills=mcp", "neither a folder with a SKILL.md"),
        ("skills=bare", "must begin with a `name:` and a `description:`"),
        ("skills=[skills,twin]", "two are called tea-making"),
        ("skills=loud", "lower-case"),
        ("mcp_servers=AGENTS.md", "expected a mapping of servers"),
        ("mcp_servers.a.comand=x", "did you mean 'command'"),
        ("mcp_servers.a={command:x,url:'http://localhost'}", "takes no `command`"),
        ("mcp_servers.a={command:x,files:absent}", "absent does not exist"),
        ("mcp_servers.a={command:x,env:{API_KEY:hunter22}}", "API_KEY would be saved"),
        ("mcp_servers.a.url='http://localhost/mcp?apiKey=hunter22'", "apiKey would be saved"),
        ("mcp_servers.a.url=http://me:hunter22@localhost/mcp", "takes no login"),
        ("mcp_servers.a={command:x,env:{API_KEY:'${MCP_TOKEN}'}}", "set allow_env=[MCP_TOKEN]"),
        ("mcp_servers.a.url=https://mcp.example.invalid", "task has no network"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_spent(settings, problem, harness, tmp_path):
    skills = {"bare": "Just text.", "twin": skill("tea-making"), "loud": skill("Tea Making")}
    write_files(tmp_path, {f"{name}/SKILL.md": text for name, text in skills.items()})
    refused = harness("run", "-m", *USUAL, *settings.split())
    assert (refused.code, refused.path.exists()) == (2, False)
    assert problem in refused.err and "hunter22" not in refused.err
