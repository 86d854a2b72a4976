"""Compose, validate and instantiate. A config is a plain dict until `validate` types it. Nothing here imports torch."""

from nonlinlab.config.amendment import amend
from nonlinlab.config.composition import Composer
from nonlinlab.config.instantiation import instantiate, require_trusted
from nonlinlab.config.plain import Config, flatten
from nonlinlab.config.schema import RunConfig
from nonlinlab.config.validation import from_stored, validate

__all__ = [
    "Composer",
    "Config",
    "RunConfig",
    "amend",
    "flatten",
    "from_stored",
    "instantiate",
    "require_trusted",
    "validate",
]
