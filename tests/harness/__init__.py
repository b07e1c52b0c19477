"""Starts servers for the tests that use real clients."""
