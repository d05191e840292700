"""The exceptions. Each message names its cause, and can be shown to a person or a model as it is."""


class ToolspoolError(Exception):
    """The base of all of toolspool's exceptions."""


class ArgumentError(ToolspoolError, ValueError):
    """An argument has the wrong type or form."""


class SettingsError(ToolspoolError, ValueError):
    """An option, a variable or the settings file is wrong."""


class StoreError(ToolspoolError):
    """The store cannot be used, or has no such result."""


class ReadError(ToolspoolError):
    """An original cannot be read as was asked."""


class CommandError(ToolspoolError):
    """A command cannot be started or reached."""


class WorkspaceError(ToolspoolError):
    """The workspace refused a call."""


class GuardError(ToolspoolError):
    """The guard refused a call."""


class InternalError(ToolspoolError):
    """The fault is toolspool's own, or the system refused it a thread or a descriptor."""
