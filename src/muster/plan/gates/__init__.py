"""What a job can wait for. Each gate is a file or folder here, and one line in `order.py`.

The gate is the file's `check` function, which changes nothing. A file may also have steps on the
same subject that `reconcile.py` calls, such as the one that deletes a suspended job's pods.
"""
