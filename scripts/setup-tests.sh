#!/usr/bin/env bash
# What the tests need beyond the product. Safe to run again.
source "$(dirname "$0")/common.sh"

missing=()
# Some outside emulators are built from source, the report is tested in a browser and linted with a tool
# from npm, Podman is tested as an engine, and so is one behind SSH or TLS.
for program in git g++ chromium npm podman openssl; do
    command -v "$program" >/dev/null || missing+=("$program")
done
if command -v apt-get >/dev/null && ! PATH=$PATH:/usr/sbin command -v sshd >/dev/null; then
    echo "The tests start an sshd of their own. /etc/ssh/sshd_not_to_be_run keeps the system's from starting."
    as_root mkdir -p /etc/ssh
    as_root touch /etc/ssh/sshd_not_to_be_run
    missing+=(openssh-server)
fi
if ! .venv/bin/python -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null; then
    missing+=(python3-dev)
fi
[ ${#missing[@]} = 0 ] || install_packages "what the tests use (${missing[*]})" "${missing[@]}"
install_locked requirements-dev.lock
# The harness uses none of what this package depends on, which is hundreds of megabytes.
.venv/bin/python -m pip install -q --disable-pip-version-check --no-deps swebench==4.1.0
