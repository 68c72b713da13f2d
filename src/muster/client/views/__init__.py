"""View models: what `list` and `why` show, as plain data that any front end can render."""
