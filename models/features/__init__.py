"""Descriptors of one view of a part."""
