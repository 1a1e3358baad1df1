"""The faces of beltsort: the command line, the service and the operator's page."""

__version__ = "0.1.0"
