"""The project's exceptions, one for each way of handling a failure."""


class FrontierboltError(Exception):
    """A failure whose message can be shown on its own, without a traceback."""


class SettingsError(FrontierboltError):
    """A setting is wrong. Nothing starts until it is corrected."""


class UnstorableError(FrontierboltError):
    """Input that no frontier would ever accept, so that trying again cannot help."""
