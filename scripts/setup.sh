#!/usr/bin/env bash
# Makes .venv, finds or starts a Docker engine, and makes the base image. Safe to run again.
source "$(dirname "$0")/common.sh"
python=${PYTHON:-python3}

make_venv() {
    if ! "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))'; then
        echo "Python 3.11 to 3.13 is needed. Name one: make PYTHON=python3.13" >&2
        exit 1
    fi
    "$python" -c 'import ensurepip' 2>/dev/null || install_packages "Python's venv module" python3-venv
    "$python" -m venv .venv
}

engine_answers() {
    .venv/bin/python 2>/dev/null <<'END'
from contextlib import closing
from harness.sandbox.docker.connection.client import Client
with closing(Client(timeout_s=10, connections=1)) as client:
    client.greet()
END
}

start_engine() {
    if [ -n "${DOCKER_HOST:-}" ]; then
        echo "No engine answers at DOCKER_HOST=$DOCKER_HOST. Start it, or unset DOCKER_HOST." >&2
        exit 1
    fi
    echo "No Docker engine answers, so this system's own is started."
    if ! PATH=$PATH:/usr/sbin command -v dockerd >/dev/null; then
        install_packages "Docker (Docker Desktop, Docker Engine or Podman)" docker.io iptables acl
    fi
    if [ -d /run/systemd/system ]; then
        as_root systemctl start docker
    elif ! as_root .venv/bin/python -c 'import docker; docker.from_env().ping()' 2>/dev/null; then
        # No init system, as in a CI container: the host's firewall is left alone, so bridges have no way out.
        as_root sh -c 'setsid dockerd --iptables=false --ip-forward=false --ip-masq=false \
            </dev/null >/var/log/dockerd.log 2>&1 &'
    fi
    for _ in $(seq 60); do
        if [ -S /var/run/docker.sock ] && [ ! -w /var/run/docker.sock ]; then
            echo "Giving $(id -un) the use of the engine. Joining the docker group makes that last."
            command -v setfacl >/dev/null || install_packages setfacl acl
            as_root setfacl -m "user:$(id -un):rw" /var/run/docker.sock
        fi
        engine_answers && return
        sleep 1
    done
    echo "The engine did not start. See /var/log/dockerd.log, or: journalctl -u docker" >&2
    exit 1
}

[ -x .venv/bin/pip ] || make_venv
install_locked requirements.lock
.venv/bin/python -m compileall -q harness # As pip does for any install but an editable one.
engine_answers || start_engine
if ! .venv/bin/harness setup; then
    command -v mmdebstrap >/dev/null && exit 1
    install_packages "mmdebstrap, which makes the base image without a registry" mmdebstrap debian-archive-keyring
    .venv/bin/harness setup
fi
