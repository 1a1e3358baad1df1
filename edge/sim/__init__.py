"""A simulated belt and sorter with exact ground truth."""
