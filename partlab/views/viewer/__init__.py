"""The browser viewer."""

from partlab.views.viewer.server import serve

__all__ = ["serve"]
