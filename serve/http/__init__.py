"""The HTTP service. It knows nothing of Ray."""
