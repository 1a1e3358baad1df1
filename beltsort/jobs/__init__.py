"""What each command does, with no command line in it. The page calls the same code."""
