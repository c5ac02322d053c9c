"""Controls round the pictures. A widget only sets the arguments of plain functions."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
