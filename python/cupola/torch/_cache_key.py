"""torch's caches know an operator by its name alone. This adds its outputs' shapes and types, which an edit changes."""

import hashlib
import weakref
from typing import Any

import torch

from cupola.torch._private import current_compile

_MARK = " cupola:"
_facts: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()


def add_to_cache_key(fact: str) -> None:
    """For the graph that is being traced. The user's own tag stays in front."""
    if (context := current_compile()) is None:
        return
    facts = _facts.setdefault(context, set())
    facts.add(fact)
    digest = hashlib.sha256("\n".join(sorted(facts)).encode()).hexdigest()
    config = torch.compiler.config
    config.cache_key_tag = config.cache_key_tag.partition(_MARK)[0] + _MARK + digest
