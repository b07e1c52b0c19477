"""Runs the server that its argument names, for `lib.rs`."""

import sys

from ..keeper import keep
from . import DATABASES

keep(DATABASES[sys.argv[1]])
