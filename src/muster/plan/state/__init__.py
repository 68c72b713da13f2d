"""A job's phase, the transitions between phases, and the ledger of its pods' results."""
