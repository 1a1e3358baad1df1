"""Finds the parts on a belt. Others use `pipeline`, `snapshot`, `stills`, `geometry` and `settings`."""
