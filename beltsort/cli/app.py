"""Where `beltsort` starts, and where a user's mistake becomes a message."""

import errno
import io
import signal
import sys


def main() -> None:
    # Until typer can catch Ctrl-C there is nothing to tidy up, so it ends the process, with no traceback.
    usual = signal.signal(signal.SIGINT, signal.SIG_DFL)
    from beltsort.cli.commands import app
    from models.base.errors import BeltsortError, without_passwords

    if "" in sys.argv[1:]:  # as a source it would mean the camera, and as a path the current folder
        sys.exit("Error: An argument is empty.\nIf it comes from a shell variable, set that variable.")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label or file name may not fit the locale
    try:
        signal.signal(signal.SIGINT, usual)
        app(prog_name="beltsort")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BeltsortError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        cause = f"{error.filename2 or error.filename}: {error.strerror}." if error.filename else error
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = (
            "Free some space. What was stored before is whole."
            if full
            else "Check the path and its permissions."
        )
        sys.exit(f"Error: {without_passwords(str(cause))}\n{remedy}")
