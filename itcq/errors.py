"""Errors whose message is written for the user, and so is shown without a traceback."""


class ItcqError(Exception):
    """Something the user can put right. The message says what."""


class StudyError(ItcqError, ValueError):
    """A study, or a row that it returned, is not valid."""


class StorageError(ItcqError):
    """The database cannot be used."""


class NoDatabase(StorageError):
    """Nothing has been registered at that place yet."""


class CodeUnavailable(ItcqError):
    """A study's files are gone, or are not those that were registered."""


class Blocked(ItcqError):
    """This machine lacks something that a study needs. Its tasks stay pending."""


class Crashed(ItcqError):
    """A process that a task relied on died. The task is tried again, a bounded number of times."""
