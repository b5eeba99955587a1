"""The project's exceptions, sorted by what happens next."""


class FrontierboltError(Exception):
    """A failure whose message is fit to show on its own, without a traceback."""


class SettingsError(FrontierboltError):
    """A setting is wrong. Nothing starts until it is mended."""


class UnstorableError(FrontierboltError):
    """Input that no frontier would ever accept, so that trying again cannot help."""
