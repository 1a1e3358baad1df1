#!/bin/bash
# Installs beltsort as a service on Debian, Ubuntu, Raspberry Pi OS or JetPack 6. Safe to run twice.
#
#   install.sh [STATION...]   install or upgrade, and add the named stations (on a fresh machine: line1)
#   install.sh --rollback     go back to the release before
#   install.sh --uninstall    remove the program; keep /etc/beltsort and /var/lib/beltsort
#   install.sh --bundle DIR   write a folder that installs without internet on machines like this one
set -euo pipefail
shopt -s nullglob inherit_errexit
umask 022

SOURCE=$(realpath "$(dirname "$0")/..")
SOURCE_FILES=(pyproject.toml README.md LICENSE beltsort calibration edge models deploy systemd docs)
PREFIX=/opt/beltsort
SYSTEM_FILES=(
    "systemd/beltsort@.service 644 /etc/systemd/system/beltsort@.service"
    "deploy/70-beltsort.rules 644 /etc/udev/rules.d/70-beltsort.rules"
    "deploy/beltsort.sh 755 /usr/local/bin/beltsort"
)

say() { echo "$*" >&2; }
fail() { say "Error: $1"; say "$2"; exit 1; }

# The same sources give the same bytes, whenever and by whomever they were checked out.
pack_source() {
    tar -C "$SOURCE" -c --sort=name --mtime=@1700000000 --owner=0 --group=0 --numeric-owner \
        --mode=u+rw,go+rX,go-w --exclude=__pycache__ "${SOURCE_FILES[@]}"
}

has_picamera() { python3 -c 'import picamera2' 2>/dev/null; }

pins() {
    if has_picamera && python3 -c 'import numpy; exit(numpy.__version__ >= "2")'; then
        grep -vE "^($(sed -n 's/==.*//p' "$SOURCE/deploy/pins-numpy1.txt" | paste -sd'|'))==" "$SOURCE/deploy/pins.txt"
        cat "$SOURCE/deploy/pins-numpy1.txt"
    else
        cat "$SOURCE/deploy/pins.txt"
    fi
}

need_python() {
    python3 -c 'import sys; exit(not (3, 10) <= sys.version_info[:2] <= (3, 13) or sys.maxsize < 2**32)' ||
        fail "beltsort needs a 64-bit python3 from 3.10 to 3.13." "Use a 64-bit Debian 12 or 13, or Ubuntu 22.04 or 24.04."
    # genicam links against libpython, which a minimal system lacks.
    local library packages
    library=libpython$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
    packages=(python3-venv "$library")
    if ! python3 -c "import ctypes, ensurepip; ctypes.CDLL('$library.so.1.0')" 2>/dev/null; then
        { apt-get -q update && DEBIAN_FRONTEND=noninteractive apt-get -qy install "${packages[@]}"; } >&2 ||
            fail "Could not install ${packages[*]}." "Install these system packages, then run this again."
    fi
}

build_release() {
    local release=$1 options=()
    say "Installing $release"
    rm -rf "$release"
    mkdir -p "$release/source"
    pack_source | tar -x -C "$release/source"
    chmod +x "$release/source/deploy/install.sh" # a FAT stick may have lost that
    pack_source | tar -x -C "$WORK" # pip litters the folder that it builds in
    if has_picamera; then options=(--system-site-packages); fi
    python3 -m venv "${options[@]}" "$release/venv"
    if [[ -d $SOURCE/wheels ]]; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=$SOURCE/wheels; fi
    "$release/venv/bin/pip" install --no-cache-dir --disable-pip-version-check -r <(pins) "$WORK" >&2 ||
        fail "pip could not install beltsort; nothing was changed." "Check the network and the free space, or use an offline bundle."
    say "Compiling the hot loops, and sorting a simulated belt as a test"
    (cd "$release" && NUMBA_CACHE_DIR=$release/compiled venv/bin/python -m beltsort.service.precompile) >&2 ||
        fail "The new release failed its test; nothing was changed." "The lines above say why."
    sync -f "$release"
    touch "$release/whole"
}

point() {
    ln -sfn "$2" "$PREFIX/.link"
    mv -T "$PREFIX/.link" "$PREFIX/$1"
}

place_system_files() {
    local entry from mode to
    for entry in "${SYSTEM_FILES[@]}"; do
        read -r from mode to <<<"$entry"
        install -CD -m "$mode" "$PREFIX/current/source/$from" "$to"
    done
    systemctl daemon-reload
    if [[ -S /run/udev/control ]]; then
        udevadm control --reload
        udevadm trigger --subsystem-match=usb --subsystem-match=usb-serial --subsystem-match=tty
    fi
}

units_in() { systemctl list-units --plain --no-legend --state="$1" 'beltsort@*' | cut -d' ' -f1; }

# Makes a release the current one, unless a station that is running now cannot run on it.
switch_to() {
    local release=$1 old running
    old=$(readlink "$PREFIX/current" || true)
    mapfile -t running < <(units_in active)
    point current "$release"
    place_system_files
    if [[ -n $old ]] && ((${#running[@]})) && ! systemctl restart "${running[@]}"; then
        journalctl --no-pager -n 10 -t beltsort >&2
        point current "$old"
        place_system_files
        systemctl restart "${running[@]}"
        fail "A station did not start on $release, so $old is back." "The log above says why."
    fi
    if [[ -n $old ]]; then point previous "$old"; fi
    echo "Switched to $release"
}

# A station that refused its files stays stopped, but this release or these files may suit it.
start_failed() {
    local unit
    for unit in $(units_in failed); do
        systemctl -q is-enabled "$unit" || continue
        if systemctl start "$unit" 2>/dev/null; then echo "Started $unit"; else say "$unit is still stopped. See why: systemctl status $unit"; fi
    done
}

add_station() {
    local folder=/etc/beltsort/$1 unit=beltsort@$1
    install -d -m 755 /etc/beltsort /var/lib/beltsort
    install -d -m 2750 -g beltsort "$folder"
    install -d -m 2770 -o beltsort -g beltsort "/var/lib/beltsort/$1"
    ln -sfnT "/var/lib/beltsort/$1" "$folder/data" # so the default data_dir is the right one
    [[ -e $folder/config.yaml ]] || (cd "$folder" && "$PREFIX/current/venv/bin/beltsort" init >/dev/null 2>&1)
    if ! systemctl -q is-enabled "$unit"; then
        systemctl -q enable --now "$unit" || fail "$unit did not start." "See why: journalctl -u $unit"
        echo "Started $unit. Its config is $folder/config.yaml"
    fi
}

install_or_upgrade() {
    local stations=("$@") name release folder
    for name in "$@"; do
        [[ $name =~ ^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$ ]] ||
            fail "'$name' is no name for a station." "Use letters, digits, - and _, such as line1."
    done
    if (($# == 0)) && [[ ! -e $PREFIX/current ]]; then
        for folder in /etc/beltsort/*/; do stations+=("$(basename "$folder")"); done
        ((${#stations[@]})) || stations=(line1)
    fi
    need_python
    id beltsort &>/dev/null || useradd --system --user-group --home-dir /nonexistent --shell /usr/sbin/nologin beltsort
    release=$PREFIX/releases/$(sed -n 's/^__version__ = "\(.*\)"/\1/p' "$SOURCE/beltsort/__init__.py")
    release+=-$({ pack_source; python3 -c 'import sys; print(sys.version_info[:2])'; pins; } | sha256sum | cut -c1-8)
    [[ -e $release/whole ]] || build_release "$release"
    if [[ $PREFIX/current -ef $release ]]; then place_system_files; else switch_to "$release"; fi
    # Files may have been copied in by another user.
    for folder in /var/lib/beltsort/*/; do
        find "$folder" -ignore_readdir_race ! -user beltsort -execdir chown -h beltsort: {} +
    done
    start_failed
    for name in "${stations[@]}"; do add_station "$name"; done
    for folder in "$PREFIX"/releases/*; do
        [[ $folder -ef $PREFIX/current || $folder -ef $PREFIX/previous ]] || rm -rf "$folder"
    done
    say "beltsort $(basename "$release") is installed."
}

roll_back() {
    [[ -e $PREFIX/previous ]] || fail "There is no earlier release on this machine." "Run the installer of the release that you want."
    switch_to "$(readlink "$PREFIX/previous")"
    start_failed
}

uninstall() {
    local entry unit
    for unit in /etc/systemd/system/*.wants/beltsort@*; do systemctl -q disable "$(basename "$unit")"; done
    systemctl stop 'beltsort@*'
    for entry in "${SYSTEM_FILES[@]}"; do rm -f "${entry##* }"; done
    rm -rf "$PREFIX"
    systemctl daemon-reload
    echo "Removed beltsort. /etc/beltsort, /var/lib/beltsort and the user who owns them are kept."
}

bundle() {
    [[ ! -e $1 ]] || fail "$1 is already there." "Name a new folder."
    need_python
    python3 -m venv "$WORK/venv"
    "$WORK/venv/bin/pip" download --disable-pip-version-check --only-binary :all: -d "$WORK/wheels" -r <(pins) setuptools >&2
    mkdir -p "$1"
    pack_source | tar -x --no-same-owner -C "$1"
    mv "$WORK/wheels" "$1"
    echo "Copy $1 to the station, and there run: sudo bash $(basename "$1")/deploy/install.sh"
}

as_root() {
    ((EUID == 0)) || fail "This needs root." "Run it with sudo."
    [[ -d /run/systemd/system ]] || fail "systemd does not run this machine." "Without it, use pip install and beltsort run."
    exec 9>/run/beltsort-install.lock
    flock 9
    "$@"
}

WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
case "${1:-}:$#" in
    --rollback:1) as_root roll_back ;;
    --uninstall:1) as_root uninstall ;;
    --bundle:2) bundle "$2" ;;
    -h:1 | --help:1) sed -n '2,7s/^# \?//p' "$0" ;;
    -*) fail "Cannot do '$*'." "See $0 --help" ;;
    *) as_root install_or_upgrade "$@" ;;
esac
