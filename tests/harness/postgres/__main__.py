"""Runs one server for `lib.rs`."""

from ..keeper import keep
from . import Postgres

keep(Postgres)
