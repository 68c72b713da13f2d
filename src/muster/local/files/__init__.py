"""Where Muster keeps files on this machine, and how it changes them safely."""
