"""Where the network and the rules meet: players, their training and their tournaments.

`__init__.pyi` lists the public names. Each is imported on first use, so that `dropfour --help`
does not wait for Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
