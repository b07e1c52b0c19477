"""Fills a stream with records that do not compress, and moves them to a server's archive."""

import secrets

from .processes import wait_until
from .workload import RECORDS, S2_HEADERS


def fill(server, batches):
    """Appends half a megabyte for each, and returns the bodies."""
    bodies = [secrets.token_urlsafe(7500) for _ in range(50 * batches)]
    for start in range(0, len(bodies), 50):
        records = [{"body": body} for body in bodies[start : start + 50]]
        server.http.post(RECORDS, json={"records": records}, headers=S2_HEADERS).raise_for_status()
    return bodies


def archived_bytes(server):
    [line] = [
        line
        for line in server.http.get("/metrics").text.splitlines()
        if line.startswith("tailrace_archive_bytes")
    ]
    return float(line.split()[1])


def archive(server, least_bytes):
    """The server must have the test clock. It is its own sweep that does the work."""
    server.advance_clock(120_000)
    server.sweep()
    server.advance_clock(2 * 3_600_000)
    wait_until(lambda: archived_bytes(server) >= least_bytes, "segments to move")
