"""Counterparts of the sorter link, for its benchmarks and tests."""
