"""Installs an agent and its runtime, each once, into volumes that every run mounts read-only."""

import asyncio
import logging
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from harness.agents.cli import registries
from harness.agents.cli.placeholders import Values, as_environment
from harness.agents.protocol import AGENT_FOLDER
from harness.agents.settings import AgentSettings
from harness.errors import InfrastructureError
from harness.sandbox.container import DEFAULT_PATH, Blueprint, started
from harness.sandbox.docker import volumes
from harness.sandbox.docker.engine import Engine
from harness.sandbox.docker.images import ensure_image
from harness.sandbox.docker.registry import own_build_network
from harness.schema import digest
from harness.snapshots.host_files import read_folder
from harness.snapshots.tree import Tree, fingerprint
from harness.tasks.build import BuildSettings
from harness.tasks.task import Resources

RUNTIME, INSTALL, FROM = f"{AGENT_FOLDER}/runtime", f"{AGENT_FOLDER}/install", "/incoming"
NOT_COPIED = frozenset({".git", "node_modules"})  # The second may have been installed for another system.
ARCHITECTURES = {"amd64": "x64"}  # where npm's name is not Docker's
NPM = {
    "npm_config_ignore_scripts": "true",
    "npm_config_omit_lockfile_registry_resolved": "true",  # Such an address can hold a password.
    **dict.fromkeys(["npm_config_audit", "npm_config_fund", "npm_config_update_notifier"], "false"),
}
# conda-forge's Node and Python ask little of the image that they run in, and Debian's need Debian.
INSTALL_RUNTIME = """
apt-get -qq update
apt-get -qq install --no-install-recommends python3-pip > /dev/null
pip install --quiet --break-system-packages --root-user-action=ignore py-rattler==0.30.0
python3 - {packages} <<'END'
import asyncio, os, sys
import rattler

async def main():
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS", "").rstrip("/")
    channel = mirror + "/conda-forge" if mirror else "conda-forge"
    packages = await rattler.solve([channel], sys.argv[1:], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(packages, os.getcwd(), show_progress=False)

asyncio.run(main())
sys.stdout.flush()
os._exit(0)  # Its threads can outlive the interpreter.
END
rm -r conda-meta  # It records where each package came from, which can hold a password.
"""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Step:
    title: str
    folder: str
    script: str
    timeout_s: float
    values: Values = field(default_factory=dict)
    mounts: dict[str, str] = field(default_factory=dict)
    incoming: Tree = field(default_factory=dict)


def read_source(folder: Path) -> Tree:
    return read_folder(folder, exclude=NOT_COPIED)


def install_values(engine: Engine, agent: AgentSettings) -> Values:
    return {
        "VERSION": agent.version,
        "ARCH": ARCHITECTURES.get(engine.architecture, engine.architecture),
        "RUNTIME": RUNTIME,
        "INSTALL": INSTALL,
        "FROM": FROM if agent.source else None,
    }


async def ensure_installed(engine: Engine, agent: AgentSettings, build: BuildSettings) -> dict[str, str]:
    """Returns the volumes to mount. A failure is remembered, so it happens once."""

    async def install() -> dict[str, str]:
        cli, mounts = agent.cli, {}
        assert cli
        if cli.runtime:
            script = INSTALL_RUNTIME.format(packages=shlex.join(cli.runtime))
            runtime = _Step(" ".join(cli.runtime), RUNTIME, script, cli.install_timeout_s)
            mounts = await _ensure(engine, runtime, build)
        incoming = await asyncio.to_thread(read_source, agent.source) if agent.source else {}
        title, values = f"{agent.name} {agent.version}", install_values(engine, agent)
        own = _Step(title, INSTALL, cli.install, cli.install_timeout_s, values, mounts, incoming)
        return mounts | await _ensure(engine, own, build)

    return await engine.once(("agent", agent.model_dump_json()), install)


async def _ensure(engine: Engine, step: _Step, build: BuildSettings) -> dict[str, str]:
    name = f"harness-agent-{digest(step.script, step.values, step.mounts, fingerprint(step.incoming))}"
    name += f"-{engine.architecture}" if engine.platform else ""
    await engine.once(name, lambda: volumes.ensure(engine, name, lambda _: _fill(engine, name, step, build)))
    return {name: f"{step.folder}:ro"}


async def _fill(engine: Engine, volume: str, step: _Step, build: BuildSettings) -> None:
    log.info("Installing %s. This happens once.", step.title)
    borrowed = registries.variables()
    secrets = registries.secrets(borrowed)
    blueprint = Blueprint(
        image=await ensure_image(engine, None, build),
        workdir=step.folder,
        env=borrowed | NPM | as_environment(step.values) | {"PATH": f"{RUNTIME}/bin:{DEFAULT_PATH}"},
        resources=Resources(cpus=engine.cpus, memory_mb=4096),
        network=build.network or own_build_network(engine) or "public",
        volumes=step.mounts | {volume: f"{step.folder}:rw"},
    )

    def failure(reason: str) -> InfrastructureError:
        for secret in secrets:
            reason = reason.replace(secret, "[hidden]")
        return InfrastructureError(f"{step.title} could not be installed: {reason}", retry=False)

    async with started(engine, blueprint) as container:
        trusted = registries.certificates(build.ca_certificates)
        await container.run(f"cat >> {registries.CERTIFICATES}", stdin=trusted)
        await container.put(FROM, step.incoming)
        script = f"set -eo pipefail\n{step.script}\nchmod -R a+rX {step.folder}"  # Any user may run it.
        result = await container.run(script, timeout_s=step.timeout_s, max_output_bytes=1 << 20)
        if result.exit_code != 0:
            ending = f"took over {step.timeout_s:g} s" if result.timed_out else f"exited {result.exit_code}"
            tail = "\n".join(result.output.splitlines()[-25:])
            raise failure(f"its installer {ending}.\n{tail}")
        if secrets:
            found = await container.run("grep -rlFf - .", stdin="\n".join(secrets))
            if found.exit_code != 1:
                raise failure(f"it left a registry's password where agents could read it:\n{found.output}")
