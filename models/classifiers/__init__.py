"""Classifiers over descriptors."""
