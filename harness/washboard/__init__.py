"""Washboard: a plugin-based robustness evaluation harness for vision models.

The whole public API is listed in `__init__.pyi`: what plugins are written against, and the
commands' twins. Each name is imported on first use, so `import washboard` costs next to nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
