#!/bin/bash
# Fetches what make and the installer start from. It needs any python3 from 3.9 on, and writes only to FOLDER.
#
#   fetch.sh uv FOLDER               the pinned uv, as FOLDER/bin/uv
#   fetch.sh python FOLDER [PLACE]   our version of Python, as FOLDER/bin/python3, fit to be moved to PLACE
set -euo pipefail
deploy=$(cd "$(dirname "$0")" && pwd)
version=$(sed -n 's/^requires-python = ">=\([0-9.]*\).*/\1/p' "$deploy/../pyproject.toml")
fail() { printf 'Error: %s\n%s\n' "$@" >&2; exit 1; }

fetch_uv() {
    local pip=("$work/venv/bin/python" -m pip)
    command -v python3 >/dev/null || fail "There is no python3 to fetch uv with." "Install any, as with: sudo apt install python3"
    if ! python3 -m venv "$work/venv" &>/dev/null; then
        # Debian and Ubuntu leave venv and pip out, but hand anyone pip as a wheel, which runs as it is.
        apt-get -qq download python3-pip-whl ||
            fail "python3 has no venv module, and apt could not fetch pip." "Run: sudo apt update && sudo apt install python3-venv"
        dpkg-deb -x python3-pip-whl*.deb .
        pip=(python3 "$(echo usr/share/python-wheels/pip-*.whl)/pip")
    fi
    "${pip[@]}" install -q --disable-pip-version-check --only-binary :all: -c "$deploy/pins.txt" --target "$work/uv" uv ||
        fail "pip could not fetch uv." "Check the network."
}

fetch_python() {
    if command -v micromamba >/dev/null; then
        micromamba create -qy --root-prefix "$work/mamba" --prefix "$work/python" --relocate-prefix "$1" \
            --always-copy --override-channels -c conda-forge "python=$version" python-gil ||
            fail "micromamba could not fetch Python $version." "Check the network."
    else
        fetch_uv
        "$work/uv/bin/uv" python install --no-bin --no-cache --install-dir "$work/pythons" "$version" ||
            fail "uv could not fetch Python $version from GitHub." "Check the network, or install micromamba, to take it from conda-forge."
        mv "$work/pythons/cpython-$version".*/ "$work/python"
    fi
}

[[ ${1:-} =~ ^(uv|python)$ && -n ${2:-} ]] || fail "Cannot do '$*'." "The head of $0 says how to call it."
[[ ! -e $2 ]] || fail "$2 is already there." "Name a new folder."
mkdir -p "$(dirname "$2")"
folder=$(cd "$(dirname "$2")" && pwd)/$(basename "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" # in a checkout, pyenv's python3 would insist on the version that is yet to be fetched
"fetch_$1" "${3:-$folder}" >&2
rm -rf "$folder.part"
mv "$work/$1" "$folder.part" # only a whole one gets the name
mv "$folder.part" "$folder"
