"""A Kubernetes client with informers, a work queue and leases. It knows nothing about jobs."""
