#!/bin/sh
# /usr/local/bin/beltsort. The service, which is in the group of a station's data, must be able to change
# whatever a person teaches or trains there.
umask 002
export NUMBA_CACHE_DIR=/opt/beltsort/current/compiled
case " $* " in
    *" -c"* | *" --config"* | *" -h "* | *" --help "* | " --version " | " init " | " demo "* | "  ") ;;
    *) [ -e config.yaml ] || echo "This folder is no station. For one, first: cd /etc/beltsort/NAME" >&2 ;;
esac
exec /opt/beltsort/current/venv/bin/beltsort "$@"
