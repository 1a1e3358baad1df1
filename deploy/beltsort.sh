#!/bin/sh
# /usr/local/bin/beltsort. The service, which is in the group of a station's data, must be able to change
# whatever a person teaches or trains there.
umask 002
export NUMBA_CACHE_DIR=/opt/beltsort/current/compiled
exec /opt/beltsort/current/venv/bin/beltsort "$@"
