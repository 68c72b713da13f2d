"""What a job can wait for. Each gate is one file here, and one line in `order.py`."""
