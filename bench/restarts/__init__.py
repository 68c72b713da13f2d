"""How long four ranks take to start again, on the test cluster's real kubelets."""
