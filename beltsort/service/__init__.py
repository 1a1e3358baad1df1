"""The rim of a running line: clocks, threads, signals and sockets."""
