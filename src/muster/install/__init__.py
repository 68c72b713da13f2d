"""Installing, upgrading and removing Muster: its CRDs, its RBAC rules and its Deployment."""
