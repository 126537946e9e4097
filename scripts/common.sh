# Sourced by the set-up scripts.
set -euo pipefail

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# install_packages WHAT PACKAGE...: Debian and Ubuntu only; elsewhere it says what to install.
install_packages() {
    local what=$1
    shift
    if ! command -v apt-get >/dev/null; then
        echo "Install $what, then run make again." >&2
        exit 1
    fi
    echo "Installing $what: $*"
    as_root apt-get update -qq || true # One unreachable source need not stop the others.
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# install_locked FILE: does nothing while the lock file and pyproject.toml are what was last installed.
install_locked() {
    local stamp=.venv/$1.installed
    if ! cat "$1" pyproject.toml | cmp -s - "$stamp"; then
        echo "Installing $1 into .venv"
        .venv/bin/python -m pip install -q --disable-pip-version-check --no-deps --no-compile -r "$1" -e .
        # pip would compile on one core, and the libraries' own tests too. Some files are not meant to compile.
        .venv/bin/python -m compileall -qq -j0 -x /tests/ .venv/lib || true
        cat "$1" pyproject.toml >"$stamp"
    fi
}
