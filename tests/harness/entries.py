"""The entries of a database, reached behind the server's back."""

import contextlib
import sqlite3
from pathlib import Path


def sqlite(path, statement, *parameters):
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as connection, connection:
        return connection.execute(statement, parameters).fetchall()


def bytes_on_disk(database):
    """A SQLite file and its log."""
    return sum(path.stat().st_size for path in [Path(database), Path(f"{database}-wal")] if path.exists())


class Entries:
    """`database` is a path or a URL. Only a URL needs `postgres`."""

    def __init__(self, database, postgres=None):
        self.database = str(database)
        self.postgres = postgres if self.database.startswith("postgres") else None

    def version(self):
        return int(self.rows("SELECT version FROM tailrace_format")[0][0])

    def all(self):
        columns = "encode(key, 'hex'), encode(value, 'hex')" if self.postgres else "hex(key), hex(value)"
        rows = self.rows(f"SELECT {columns} FROM tailrace_entries")
        return {bytes.fromhex(key): bytes.fromhex(value) for key, value in rows}

    def put(self, entries):
        blob = r"'\x{}'" if self.postgres else "x'{}'"
        rows = ", ".join(f"({blob.format(k.hex())}, {blob.format(v.hex())})" for k, v in entries.items())
        upsert = "ON CONFLICT (key) DO UPDATE SET value = excluded.value"
        self.rows(f"INSERT INTO tailrace_entries VALUES {rows} {upsert}")

    def flip_a_bit(self, key_start, text):
        """Damages `text` in the one value under `key_start` that holds it."""
        [(key, value)] = [(k, v) for k, v in self.all().items() if k.startswith(key_start) and text in v]
        damaged = bytearray(value)
        damaged[value.index(text)] ^= 1
        self.put({key: bytes(damaged)})

    def rows(self, statement):
        if self.postgres:
            return [line.split("|") for line in self.postgres.sql(self.database, statement).splitlines()]
        return sqlite(self.database, statement)
