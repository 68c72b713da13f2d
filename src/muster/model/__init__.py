"""The one `Job` that every API is read into, what a kind is made of, and validation."""
