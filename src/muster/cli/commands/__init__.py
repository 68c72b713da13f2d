"""The commands, each in a file of its name.

A command imports what it needs inside its function, so that every other command starts quickly.
"""
