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
EXTRAS=genicam,pretrained,onnx,plc
PYTHON_ARCHIVE=python-$(uname -m).tar.gz
PIP_OPTIONS=(--no-cache-dir --disable-pip-version-check --only-binary :all: --constraint "$SOURCE/deploy/pins.txt")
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

need_64_bits() {
    [[ $(getconf LONG_BIT) == 64 ]] ||
        fail "beltsort needs a 64-bit system." "Use a 64-bit Debian 12 or 13, Pi OS, or Ubuntu 22.04 or 24.04."
}

# Each release has a Python of its own, so that no upgrade of the system or of beltsort changes one that works.
bring_python() {
    if [[ -d $SOURCE/wheels ]]; then
        [[ -e $SOURCE/$PYTHON_ARCHIVE ]] ||
            fail "This bundle has no $PYTHON_ARCHIVE." "Make it on a machine with this type of processor, and copy it whole."
        tar -xf "$SOURCE/$PYTHON_ARCHIVE" --no-same-owner -C "$1"
    else
        bash "$SOURCE/deploy/fetch.sh" python "$1/python" "$PREFIX/current/python"
    fi
    chmod -R a+rX,go-w "$1/python"
}

build_release() {
    local release=$1
    say "Installing $release"
    need_64_bits
    rm -rf "$release"
    mkdir -p "$release/source"
    pack_source | tar -x -C "$release/source"
    chmod +x "$release/source/deploy/install.sh" # a FAT stick may have lost that
    pack_source | tar -x -C "$WORK" # pip litters the folder that it builds in
    bring_python "$release"
    # conda-forge's build has its own list of certificate authorities, which lacks the one of a plant's broker.
    if [[ -d $release/python/ssl ]]; then ln -sf /etc/ssl/certs/ca-certificates.crt "$release/python/ssl/cert.pem"; fi
    "$release/python/bin/python3" -m venv "$release/venv"
    if [[ -d $SOURCE/wheels ]]; then export PIP_NO_INDEX=1 PIP_FIND_LINKS=$SOURCE/wheels; fi
    "$release/venv/bin/pip" install "${PIP_OPTIONS[@]}" "${WORK}[$EXTRAS]" >&2 ||
        fail "pip could not install beltsort; nothing was changed." "Check the network and the free space, or use an offline bundle."
    # genicam links against libpython, and looks for it in its own folder.
    ln -s "$release"/python/lib/libpython3.*.so.1.0 "$release"/venv/lib/python3.*/site-packages/genicam/
    say "Compiling the hot loops, and sorting a simulated belt and a video of it as a test"
    (cd "$release" && venv/bin/python -c 'import ai_edge_litert.interpreter, harvesters.core, paho.mqtt' &&
        NUMBA_CACHE_DIR=$release/compiled venv/bin/python -m beltsort.jobs.self_test) >&2 ||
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
    id beltsort &>/dev/null || useradd --system --user-group --home-dir /nonexistent --shell /usr/sbin/nologin beltsort
    release=$PREFIX/releases/$(sed -n 's/^__version__ = "\(.*\)"/\1/p' "$SOURCE/beltsort/__init__.py")
    release+=-$(pack_source | sha256sum | cut -c1-8)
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
    if [[ -e /lib/udev/rules.d/85-brltty.rules ]]; then
        say "brltty takes CH340 and FTDI serial ports for braille displays. If nobody here uses one: sudo apt remove brltty"
    fi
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
    rm -rf "$PREFIX" /var/cache/beltsort
    systemctl daemon-reload
    echo "Removed beltsort. /etc/beltsort, /var/lib/beltsort and the user who owns them are kept."
}

bundle() {
    [[ ! -e $1 ]] || fail "$1 is already there." "Name a new folder."
    need_64_bits
    pack_source | tar -x --no-same-owner -C "$WORK"
    bring_python "$WORK"
    tar -czf "$WORK/$PYTHON_ARCHIVE" -C "$WORK" python # a FAT stick holds no links
    "$WORK/python/bin/python3" -m venv "$WORK/venv"
    "$WORK/venv/bin/pip" download "${PIP_OPTIONS[@]}" -d "$WORK/wheels" "${WORK}[$EXTRAS]" setuptools >&2
    mkdir -p "$1"
    pack_source | tar -x --no-same-owner -C "$1"
    cp -r "$WORK/wheels" "$WORK/$PYTHON_ARCHIVE" "$1"
    echo "Copy $1 to the station, and there run: sudo bash $(basename "$1")/deploy/install.sh"
}

as_root() {
    ((EUID == 0)) || fail "This needs root." "Run it with sudo."
    [[ -d /run/systemd/system ]] || fail "systemd does not run this machine." "Without it, install it as in the README, and use beltsort run."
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
