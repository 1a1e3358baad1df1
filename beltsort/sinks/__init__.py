"""What takes each step of the line, under `run` and `replay` alike. The journal is one too."""
