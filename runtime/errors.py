"""The base error, and those that bundles and engines raise."""


class StegoError(Exception):
    """The base of every error that stegokit raises."""


class ModelError(StegoError):
    """A model is missing, damaged, too new or of the wrong kind."""


class EngineError(StegoError, RuntimeError):
    """An engine is not available, or failed to run a graph."""


class EngineUnavailableError(EngineError):
    """This machine lacks an engine's packages, driver or GPU."""
