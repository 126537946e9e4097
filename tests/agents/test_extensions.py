"""Instructions, skills and MCP servers, from the sweep's settings and from a Harbor task."""

import json
import subprocess
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import mcp_server
import pytest
from support import write_files, write_task
from test_real_agents import OTHERS, choose, said

SERVER = Path(__file__).with_name("mcp_server.py").read_bytes()
SECRET = "made-up-$ecret-'\"-123"
TOML = """
    [environment]
    cpus = 1
    memory_mb = 2048
    skills_dir = "/skills"
    [[environment.mcp_servers]]
    name = "web"
    transport = "streamable-http"
    url = "http://localhost:8000/mcp"
    headers = {Authorization = "Bearer ${MCP_TOKEN}"}
    [[environment.mcp_servers]]
    name = "old"
    url = "http://localhost:8000/sse"
"""
DOCKERFILE = """
    FROM harness-base
    COPY . /
    WORKDIR /app
    ENTRYPOINT ["sh", "-c", "python3 /server.py shout 8000 & exec \\"$@\\"", "sh"]
"""
TOOLS = {"own": "shout_stdio", "web": "shout_http", "old": "shout_sse"}
EXTENSIONS = ["instructions=AGENTS.md", "skills=skills", "mcp_servers=mcp/.mcp.json", "allow_env=[MCP_TOKEN]"]


def skill(name):
    return f"---\nname: {name}\ndescription: All about {name}.\n---\nDo it well.\n"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("MCP_TOKEN", SECRET)
    own = {"command": "python3", "args": ["server.py", "shout_stdio"], "files": "server.py"}
    contents = {
        "AGENTS.md": "Prefer tabs, ${HARNESS_KEY}.\n" + "Be brief.\n" * 5000 + "That is all.",
        "skills/any folder/SKILL.md": skill("tea-making").replace("\n", "\r\n").encode("utf-8-sig"),
        "mcp/server.py": SERVER,
        "mcp/.mcp.json": json.dumps({"mcpServers": {"own": own | {"env": {"TOKEN": "${MCP_TOKEN}"}}}}),
        "harbor/task.toml": TOML,
        "harbor/instruction.md": "Create the file `done`.",
        "harbor/tests/test.sh": "#!/bin/bash\nls done | wc -l > /logs/verifier/reward.txt",
        "harbor/environment/Dockerfile": DOCKERFILE,
        "harbor/environment/server.py": SERVER,
        "harbor/environment/skills/knot-tying/SKILL.md": skill("knot-tying"),
    }
    write_task(tmp_path / "task")
    return write_files(tmp_path, contents)


def calling(agent, *servers):
    """Turns that call each server's tool under the agent's name for it, and then finish the task."""

    def call(server):
        tool = TOOLS[server]
        if agent == "prime_agent":  # It has one tool.
            code = f"await mcp.call_tool('{server}', '{tool}', {{'word': '{tool}'}})"
            return {"name": "ipython", "arguments": {"code": code}}
        prefixes = {"codex": "", "opencode": f"{server}_", "gemini_cli": f"mcp_{server}_"}
        return {"name": prefixes.get(agent, f"mcp__{server}__") + tool, "arguments": {"word": tool}}

    return [*({"calls": [call(server)]} for server in servers), {"shell": "touch done"}]


SLOWER = [pytest.param(name, marks=pytest.mark.all_agents) for name in OTHERS if name != "mini_swe_agent"]


@pytest.mark.parametrize("agent", ["builtin", "codex", "claude_code", *SLOWER])
def test_the_model_is_shown_all_of_them_and_calls_each_server(agent, harness, hosted, files, caplog):
    turns = calling(agent, "own", "own", "web", "old")
    sweep = harness("run", "tasks=harbor", *choose(agent), *hosted.model(turns=turns), *EXTENSIONS)
    assert sweep.result == ("passed", "gates_passed", 1), sweep.log()
    first, results = json.dumps(hosted.calls[0].body), said(hosted.calls[-1], "tool")
    for shown in (
        "Prefer tabs, ${HARNESS_KEY}.",
        "That is all.",
        "tea-making",
        "knot-tying",
    ):
        assert shown in first
    assert all((server if agent == "prime_agent" else tool) in first for server, tool in TOOLS.items())
    for result in (
        f"STDIO call 2 key {len(SECRET)}",
        f"HTTP call 1 key {len(SECRET) + 7}",
        "SSE call 2 key 0",
    ):
        assert result in results
    assert "MCP" not in sweep.prompts[0] + caplog.text
    assert not [
        path for path in sweep.path.rglob("*") if path.is_file() and b"made-up-$" in path.read_bytes()
    ]


@pytest.mark.parametrize(
    "agent", ["builtin", "codex", pytest.param("claude_code", marks=pytest.mark.all_agents)]
)
def test_they_are_there_again_in_a_new_container(agent, harness, hosted, files):
    model = hosted.model(scenes=[{"prompt": "failed (attempt", "turns": calling(agent, "own")}])
    sweep = harness("run", "tasks=task", *choose(agent), *model, *EXTENSIONS, "limits.max_continuations=0")
    assert harness("resume", sweep.path, "limits.max_continuations=1").result == ("passed", "gates_passed", 1)
    assert "STDIO call 1" in said(hosted.calls[-1], "tool")
    assert all(shown in json.dumps(hosted.calls[-1].body) for shown in ("Prefer tabs", "tea-making"))


def test_an_agent_with_no_such_notion_is_told_of_a_tasks(harness, files):
    write_files(files, {"agent.sh": "touch done"})
    [prompt] = harness("run", "tasks=harbor", "agent=script", "agent.script=agent.sh").prompts
    assert "Skills for this task are in /skills." in prompt
    assert "The MCP server 'web' is available (streamable-http): http://localhost:8000/mcp" in prompt


@pytest.mark.parametrize(
    ("agent", "server", "reason"),
    [
        ("codex", "{command:python3,args:[absent.py]}", "can't open file"),
        ("builtin", "{command:absent}", "No such file"),
        ("builtin", "{url:'http://localhost:9/mcp'}", "Connection refused"),
    ],
)
def test_a_server_that_does_not_work_is_an_error(agent, server, reason, harness, hosted, files, monkeypatch):
    monkeypatch.setattr("harness.agents.extensions.mcp.PATIENCE_S", 0)
    sweep = harness("run", "tasks=task", f"agent={agent}", *hosted.model(), f"mcp_servers.own={server}")
    status, error, score = sweep.result
    assert (status, score, hosted.calls) == ("error", None, [])
    assert "the MCP server own does not work" in error and reason in error


def test_a_server_over_tls_is_checked_against_the_trusted_authorities(harness, hosted, files):
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    pem = subprocess.run([*make.split(), "-keyout", "-"], capture_output=True, check=True).stdout
    recipe = DOCKERFILE.replace("8000", "8000 /tls.pem")
    write_files(
        files / "harbor", {"task.toml": "", "environment/Dockerfile": recipe, "environment/tls.pem": pem}
    )
    model = hosted.model(turns=calling("builtin", "web"))
    settings = ["tasks=harbor", *model, "mcp_servers.web.url=https://localhost:8000/mcp"]
    assert "CERTIFICATE_VERIFY_FAILED" in harness("run", *settings).result[1]
    assert harness("run", *settings, "build.ca_certificates=harbor/environment/tls.pem").result[2] == 1
    assert "HTTP call 1" in said(hosted.calls[-1], "tool")


@pytest.mark.parametrize(
    ("goes", "work", "status"),
    [(True, "true", "error"), (True, "touch done", "passed"), (False, "true", "failed")],
)
def test_a_failure_after_a_remote_server_has_gone_is_an_error(
    goes, work, status, harness, hosted, tmp_path, monkeypatch
):
    class Remote(mcp_server.Handler):
        def do_POST(self):
            return self.begin(503) if goes and hosted.calls else super().do_POST()

    monkeypatch.setattr("sys.argv", ["server", "shout"])
    with ThreadingHTTPServer(("127.0.0.2", 0), Remote) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"127.0.0.2:{server.server_port}"
        write_task(tmp_path / "task", network=["127.0.0.2"], limits={"max_continuations": 0})
        model = hosted.model(turns=[{"shell": work}])
        sweep = harness("run", "tasks=task", *model, f"mcp_servers.web.url=http://{address}/mcp")
        server.shutdown()
    assert (sweep.outcome["status"], sweep.outcome["rounds"]) == (status, 1)


def test_a_fault_of_ours_in_mid_round_refunds_nothing(harness, hosted, tmp_path):
    fill = "cat /dev/zero > /dev/shm/full; mv /.agent /.moved; ln -s /dev/shm /.agent"
    turns = [{"shell": fill}, {"shell": "true " + "x" * 200_000}, {"shell": "true"}, {"shell": "touch done"}]
    write_task(tmp_path / "task", limits={"max_turns": 3, "max_continuations": 0})
    sweep = harness("run", "tasks=task", *hosted.model(turns=turns))
    assert (sweep.outcome["status"], len(hosted.calls)) == ("failed", 3)
