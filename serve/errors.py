"""Failures that are not bugs. Each carries only its message, so it survives pickling between workers."""


class RequestError(Exception):
    """A request is well formed, but this model cannot answer it."""


class UnknownModelError(Exception):
    """A MODEL argument names nothing, or names the wrong kind of model."""


class RegistryError(Exception):
    """MLflow did not answer, or refused."""


class NotFoundError(Exception):
    """A request names something that is not there."""


class ConflictError(Exception):
    """Someone else has changed a record since the caller read it, or is doing the same job."""


class DatabaseError(Exception):
    """The newsroom's database did not answer, or refused."""


class DatabaseUrlError(Exception):
    """The configured database is not one that this release can use."""


class UnavailableError(Exception):
    """A model is starting, restarting or has too much to do. The same request may work in a moment."""


class TooEarlyError(Exception):
    """A request names an impression that is still on its way to the database. The server asks again by itself."""


class UnprotectedError(Exception):
    """A server's key is unusable, or is missing where others could reach the server."""
