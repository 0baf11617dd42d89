"""Stores and finds models and their training runs in MLflow."""
