"""PyTorch is optional in the tests, but for CI, which must not pass by skipping it."""

import os
from importlib.util import find_spec

import pytest

from regbench_backends.registry import BUILT_IN

HAS_TORCH = bool(os.environ.get("REGBENCH_REQUIRE_TORCH") or find_spec("torch"))
needs_torch = pytest.mark.skipif(not HAS_TORCH, reason="PyTorch is not installed: run `make torch`")


def is_available(backend):
    return HAS_TORCH or BUILT_IN[backend].support.framework != "torch"


def backends(names):
    """As parameters, each skipped if its framework is missing."""
    return [pytest.param(name, marks=() if is_available(name) else needs_torch) for name in names]
