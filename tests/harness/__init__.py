"""Starts servers, and makes requests, for the tests in `server` and `interop`."""
