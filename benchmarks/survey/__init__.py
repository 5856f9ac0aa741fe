"""Every public estimator and function through each interface, to find the slowest paths."""
