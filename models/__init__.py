"""Arrays in, answers out. Nothing here knows of a camera or a belt."""
