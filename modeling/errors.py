"""Failures that are not bugs. Each carries only its message, so it survives pickling between workers."""


class BundleError(Exception):
    """A stored model is missing, damaged or too new."""


class DamagedError(BundleError):
    """The files of a bundle or a checkpoint are not the ones that were written."""


class PretrainedError(Exception):
    """A pretrained model cannot be downloaded or loaded, or is of the wrong kind."""


class ChatServerError(Exception):
    """The server of a language model did not answer, or refused."""


class WordListError(Exception):
    """A user's word list cannot be read."""


class TrainingError(Exception):
    """Training cannot go on."""
