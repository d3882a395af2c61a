"""Plots of tables and results. Each takes ``ax=`` and returns the Axes that it drew on."""

import lazy_loader

# Lazy, so that the notebook views can share the shading rule without loading Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
