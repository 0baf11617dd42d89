"""Failures that are not bugs. Each carries only its message, so it survives pickling between workers."""


class KnowledgeError(Exception):
    """The store cannot be used as it was given: its address, credentials, contents or format are wrong."""


class StoreUnavailableError(Exception):
    """The store did not answer. It may answer later."""
