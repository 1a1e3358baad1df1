"""Measuring a line, and turning footage into samples."""
