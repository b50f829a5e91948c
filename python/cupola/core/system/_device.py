"""The classes that a `Device` returns, where programs written for `cuda.core` look for them."""

from cupola._system import *  # noqa: F403
