"""Support for runs stored by earlier versions, applied when they are loaded.

`settings` is separate from `files` so that reading settings does not import Numba.
"""
