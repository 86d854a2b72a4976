"""Compose, validate and instantiate. Configs leave this package as plain dicts, and nothing here imports torch."""

from nonlinlab.config.amendment import amend
from nonlinlab.config.composition import Composer
from nonlinlab.config.instantiation import instantiate, require_trusted
from nonlinlab.config.plain import Config, flatten
from nonlinlab.config.validation import validate

__all__ = ["Composer", "Config", "amend", "flatten", "instantiate", "require_trusted", "validate"]
