"""Functions that plugins share with the core. `__init__.pyi` lists the public ones."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
