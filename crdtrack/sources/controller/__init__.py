"""An OpenShift release controller: which builds a stream has, and what went into them."""

from crdtrack.sources.controller.source import ControllerSource

__all__ = ["ControllerSource"]
