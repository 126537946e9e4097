import asyncio
import json
import os
import random
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.sandbox import relay
from harness.sandbox.container import Blueprint, started
from harness.sandbox.docker.engine import connect
from harness.sandbox.docker.images import ensure_image
from harness.sandbox.guest import light
from harness.snapshots.tree import BATCH, FOLDER, text_file
from harness.tasks.build import BuildSettings, Dockerfile
from harness.tasks.task import Resources


@pytest.fixture
async def engine():
    async with connect() as engine:
        yield engine


@pytest.fixture
async def container(engine):
    image = await ensure_image(engine, None, BuildSettings())
    async with started(
        engine, Blueprint(image, "/work", resources=Resources(cpus=0.5, memory_mb=300))
    ) as container:
        yield container


async def others(container):
    return (await container.run(["ps", "-N", "--pid", "1", "-o", "stat=,args="])).output.splitlines()[:-1]


async def test_is_sealed_and_limited(container):
    found = container.engine.api.inspect_container(container.id)
    host = found["HostConfig"]
    assert (host["NanoCpus"], host["Memory"], host["MemorySwap"], host["PidsLimit"]) == (
        5e8,
        300 << 20,
        300 << 20,
        1024,
    )
    assert [(mount["Type"], mount["RW"]) for mount in found["Mounts"]] == [("volume", False)]
    seen = await container.run("ls /sys/class/net; grep NoNewPrivs /proc/self/status; getent hosts localhost")
    assert seen.output.split()[:3] == ["lo", "NoNewPrivs:", "1"] and "localhost" in seen.output
    for forbidden in (
        "mknod /tmp/disk b 8 0",
        "mount -t tmpfs x /mnt",
        "touch /harness/x",
        "cat /proc/1/environ",
    ):
        assert (await container.run(forbidden)).exit_code != 0, forbidden


async def test_a_timeout_kills_the_whole_tree_and_only_that(container):
    await container.run("setsid sleep 500 &")
    stubborn = "trap '' TERM; echo partial; (setsid sleep 100 &); while :; do (sleep 100 &); sleep 0.1; done"
    result = await container.run(stubborn, timeout_s=1)
    assert (result.timed_out, result.output) == (True, "partial\n")
    await container.run("sleep 0.3")
    assert [line.split(None, 1)[1] for line in await others(container)] == ["sleep 500"]


@pytest.mark.parametrize("detach", ["", "setsid"])
async def test_a_background_process_neither_holds_the_call_nor_loses_its_output(container, detach):
    result = await container.run(
        f"{detach} bash -c 'sleep 0.3; seq 100000 && touch alive; sleep 999' & echo word"
    )
    assert (result.exit_code, result.output) == (0, "word\n")
    assert (await container.run("until [ -e alive ]; do sleep 0.1; done", timeout_s=60)).exit_code == 0


async def test_a_tree_of_several_batches_keeps_its_folders_times(container):
    files = {f"a/{number}": text_file(b"%d" % number) for number in range(2 * BATCH)}
    names = [path.removeprefix("a/") for path in files]
    await container.run("mkdir a; touch a/deleted")
    await container.put("/work", {"a": FOLDER._replace(mtime_ns=7 * 10**9, content=names), **files})
    seen = await container.run("stat -c %Y a; ls a | wc -l; cat a/999")
    assert seen.output.split() == ["7", str(2 * BATCH), "999"]


async def test_leaves_no_zombies(container):
    await container.run("for i in $(seq 20); do (true &); done; sleep 0.5")
    assert await others(container) == []


async def test_commands_that_hang_do_not_hold_up_the_others(container):
    hanging = [container.run("sleep 999", timeout_s=8) for _ in range(12)]
    results = await asyncio.gather(*hanging, *(container.run(f"echo {number}") for number in range(20)))
    assert [result.timed_out for result in results[:12]] == [True] * 12
    assert [result.output for result in results[12:]] == [f"{number}\n" for number in range(20)]


async def test_any_bytes_cross_the_relay_both_ways(container):
    async def echo(reader, writer):
        writer.write(await reader.readexactly(1 << 20))
        writer.close()

    await container.put("/work", {"sent": text_file(random.Random(1).randbytes(1 << 20))})
    async with await asyncio.start_server(echo, "127.0.0.1", 0) as server:
        await container.open_relay(server.sockets[0].getsockname()[1])
        client = f"exec 3<>/dev/tcp/127.0.0.1/{relay.PORT}; cat sent >&3; cmp - sent <&3"
        results = await asyncio.gather(*(container.run(client, timeout_s=60) for _ in range(10)))
    assert [result.exit_code for result in results] == [0] * 10


async def test_keeps_the_images_user_and_environment_and_builds_once_per_content(engine, tmp_path):
    recipe = (
        f"FROM harness-base\nRUN useradd -m -G users alice # {uuid.uuid4()}\nUSER alice\nENV GREETING=hi\n"
    )
    sources = []
    for name in "ab":
        os.mkdir(tmp_path / name)
        (tmp_path / name / "Dockerfile").write_text(recipe)
        (tmp_path / name / name).touch()
        sources.append(Dockerfile(path=tmp_path / name / "Dockerfile", context=tmp_path / name))
    first, second = await asyncio.gather(
        *(ensure_image(engine, source, BuildSettings()) for source in sources)
    )
    assert first.id == second.id
    async with started(engine, Blueprint(first, "/work")) as container:
        result = await container.run("touch mine && echo $(id -Gn) $HOME $GREETING > /dev/stdout")
    engine.api.remove_image(first.id, force=True)
    assert result.output == "alice users /home/alice hi\n"


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_the_supervisors_json_is_json(value):
    value = [value, "bad \udcff name"]
    assert json.loads(light.dumps(value)) == light.loads(json.dumps(value).encode()) == value


async def test_hanging_up_closes_the_engines_response(container):
    """Left to the collector, it makes Python 3.13 print a traceback."""
    container.link.close()
    assert container.link._stream._response.raw._fp.isclosed()
