"""Finding the line of a log that says why a program failed."""
