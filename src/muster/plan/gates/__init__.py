"""What a job can wait for. `order.py` lists the gates in the order in which they apply."""
