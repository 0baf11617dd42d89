"""Failures that are not bugs. Each carries only its message, so it survives pickling between workers."""


class KnowledgeError(Exception):
    """The store is not one that this release can use."""


class StoreUnavailableError(Exception):
    """The store did not answer. It may answer later."""
