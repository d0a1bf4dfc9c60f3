"""A real Kubernetes control plane on loopback, and stand-ins for the pods that it calls."""
