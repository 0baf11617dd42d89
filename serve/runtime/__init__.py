"""Keeps models running in Ray Serve: replicas, queues, reloading, scaling, metrics and logs."""
