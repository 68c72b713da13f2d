"""Code that several test folders share. Start reading at `world.py`."""
