"""Runs networks, and writes them in int8, with no torch."""
