"""The deep back ends."""
