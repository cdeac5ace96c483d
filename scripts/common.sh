# shellcheck shell=bash
# Helpers for the scripts in this folder. Sourcing this moves to the repository's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

say() { printf '==> %s\n' "$*" >&2; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

# once NAME KEY COMMAND...: runs COMMAND unless it has made .deps/NAME for this KEY. The folder
# is removed first, so an interrupted run leaves nothing that looks finished.
once() {
    local folder=.deps/$1 key=$2
    shift 2
    if [[ -f $folder/.done && $(<"$folder/.done") == "$key" ]]; then
        return
    fi
    rm -rf "$folder"
    mkdir -p "$folder"
    "$@"
    printf '%s\n' "$key" >"$folder/.done"
}

# Installs those of the named Debian packages that are missing.
apt_install() {
    if ! have apt-get; then
        say "This is not Debian or Ubuntu. Install the equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '<${db:Status-Status}>' "$package" 2>/dev/null) == *"<installed>"* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        have sudo || die "there is no sudo. As root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "Installing ${missing[*]}"
    # One unreachable third-party source must not stop us: the install fails if it mattered.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

make_venv() {
    python3 -m venv "$(realpath .deps)/venv"
    # The pip of older systems cannot read today's wheel names.
    .deps/venv/bin/python -m pip install --quiet 'pip>=23'
}

# Locks .deps/ until the script ends, and sees to its virtual environment.
open_deps() {
    mkdir -p .deps
    exec 9>.deps/.lock
    flock 9
    # A virtual environment breaks when it moves or its Python goes.
    once venv "$(realpath .deps) $(python3 --version)" make_venv
}

# unpack_wheel REQUIREMENT FOLDER: a wheel's files, for the libraries or data in it. Python
# never imports them, so the version that it has here does not matter.
unpack_wheel() {
    .deps/venv/bin/python -m pip install --quiet --no-deps --no-compile --only-binary :all: \
        --python-version 3.12 --target "$2" "$1"
}

# pip_install NAME: puts scripts/requirements/NAME.txt into the virtual environment.
pip_install() {
    local file=scripts/requirements/$1.txt
    once "venv/.has-$1" "$(<"$file")" .deps/venv/bin/python -m pip install --quiet -r "$file"
}

# The folder, under Cargo's target folder, of the profile in $PROFILE.
profile_folder() {
    local profile=${PROFILE:-release}
    echo "${profile/#dev/debug}"
}
