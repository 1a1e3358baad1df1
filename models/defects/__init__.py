"""Inspections of recognised parts."""
