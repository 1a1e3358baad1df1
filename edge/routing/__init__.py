"""Which gate takes each part, and when it opens. `router` is the only way in."""
