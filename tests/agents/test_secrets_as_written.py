"""Credentials are kept out of the results however people spell them."""

from urllib.parse import unquote, urlsplit

import pytest
from support import write_task

from harness.agents.cli import registries
from harness.text import proxy_url


@pytest.mark.parametrize("scheme", ["", "http://"])
@pytest.mark.parametrize("password", ["plain", "a/b", "a@b#c"])
def test_a_proxys_login_is_found(scheme, password):
    written = f"{scheme}me:{password}@proxy.invalid:3128"
    url = urlsplit(proxy_url(written))
    assert (unquote(url.password), url.hostname, url.port) == (password, "proxy.invalid", 3128)
    assert f"me:{password}@" in registries.secrets({"HTTPS_PROXY": written})


def test_so_is_one_whose_password_looks_like_a_url():
    assert "me:a://b@" in registries.secrets({"HTTPS_PROXY": "http://me:a://b@proxy.invalid"})


@pytest.mark.parametrize(
    "server",
    [
        "{url:'http://localhost/mcp?sig=made-up'}",
        "{url:'http://localhost/mcp?accessToken=made-up'}",
        "{url:'http://localhost/mcp',headers:{X-Auth:made-up}}",
        "{command:serve,args:[--api-key,made-up]}",
        "{command:serve,args:['--token=made-up']}",
    ],
)
def test_an_mcp_servers_secret_may_not_be_written_out(harness, tmp_path, server):
    task = write_task(tmp_path / "task")
    sweep = harness(
        "run", f"tasks={task}", "model=scripted/demo", f"mcp_servers.own={server}", "dry_run=true"
    )
    assert sweep.code == 2 and "would be saved with the results" in sweep.err
