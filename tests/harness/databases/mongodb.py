"""A MongoDB server, and just enough of its wire protocol to run commands on it."""

import contextlib
import io
import json
import shutil
import socket
import struct

from ..machine import lacking
from .daemon import INSTALLED, PASSWORD, USER, Daemon, name_in, receive

OP_MSG = 2013
# BSON's types of a fixed size. Those that are not numbers are left as bytes.
FIXED = {1: "<d", 7: "12s", 8: "?", 9: "<q", 10: "0s", 16: "<i", 17: "<Q", 18: "<q"}
STRING, DOCUMENT, ARRAY, BINARY = 2, 3, 4, 5


class Mongodb(Daemon):
    """A replica set of one. `role` may instead be "standalone", or "member" of a set not yet started."""

    def __init__(self, role="alone", flags=(), login=False):
        self.program = shutil.which("mongod", path=INSTALLED / "mongodb/bin") or shutil.which("mongod")
        if not self.program:
            lacking("MONGODB IS NOT INSTALLED: its store was not tested; run .ci/databases")
        super().__init__(login)
        self.role, self.flags, self.host = role, list(flags), f"127.0.0.1:{self.port}"
        if role != "standalone":
            self.flags += ["--replSet", "tests", "--oplogSize", "200"]

    def command(self):
        place = [
            "--bind_ip",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--nounixsocket",
            "--dbpath",
            self.folder,
        ]
        small = ["--wiredTigerCacheSizeGB", "0.5", "--setParameter", "diagnosticDataCollectionEnabled=false"]
        return [self.program, *place, *small, *self.flags]

    def answers(self):
        return self.run("admin", {"ping": 1})

    def set_up(self):
        if self.role == "alone":
            self.initiate([self])
        if self.login:
            roles = [{"role": "readWrite", "db": f"tailrace_{n}"} for n in range(20)]
            user = {"createUser": USER, "pwd": PASSWORD, "roles": roles, "writeConcern": {"w": "majority"}}
            self.run("admin", user)
            # A replica set that has a key requires passwords.
            (self.folder / "key").touch(0o600)
            (self.folder / "key").write_text("sharedbythemembers")
            self.flags += ["--keyFile", "key"]
            self.crash()
            self.start()
            self.wait_for(self.is_primary)

    def initiate(self, members):
        hosts = [{"_id": n, "host": member.host} for n, member in enumerate(members)]
        settings = {"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 500}
        self.run("admin", {"replSetInitiate": {"_id": "tests", "members": hosts, "settings": settings}})
        self.wait_for(lambda: any(member.is_primary() for member in members))

    def is_primary(self):
        return self.run("admin", {"hello": 1})["isWritablePrimary"]

    def new_database(self):
        options = "?authSource=admin" if self.login else ""
        return f"mongodb://{self.credentials}{self.host}/{next(self.names)}{options}"

    def ask(self, url, command):
        return json.dumps(self.run(name_in(url), json.loads(command)), default=bytes.hex)

    def fingerprint(self, url):
        return json.dumps(self.run(name_in(url), {"dbHash": 1})["collections"], sort_keys=True)

    def run(self, database, command):
        body = bytes(5) + encode(command | {"$db": database})
        with socket.create_connection(("127.0.0.1", self.port), timeout=120) as connection:
            connection.sendall(struct.pack("<4i", 16 + len(body), 1, 0, OP_MSG) + body)
            size = int.from_bytes(receive(connection, 4), "little")
            answer = decode(io.BytesIO(receive(connection, size - 4)[17:]))
        assert answer["ok"] and "writeErrors" not in answer, answer
        return answer


@contextlib.contextmanager
def replica_set():
    """Gives three members, and the URL of a database on them."""
    with Mongodb("member") as first, Mongodb("member") as second, Mongodb("member") as third:
        members = [first, second, third]
        first.initiate(members)
        yield members, f"mongodb://{','.join(member.host for member in members)}/streams?replicaSet=tests"


def encode(document):
    body = b""
    for name, value in document.items():
        if isinstance(value, str):
            kind, data = STRING, struct.pack("<i", len(value.encode()) + 1) + value.encode() + b"\0"
        elif isinstance(value, dict):
            kind, data = DOCUMENT, encode(value)
        elif isinstance(value, list):
            kind, data = ARRAY, encode(dict(enumerate(value)))
        else:
            kind = {bool: 8, int: 18}[type(value)]
            data = struct.pack(FIXED[kind], value)
        body += bytes([kind]) + f"{name}\0".encode() + data
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def decode(data):
    def take(layout):
        return struct.unpack(layout, data.read(struct.calcsize(layout)))[0]

    document = {}
    take("<i")
    while kind := take("B"):
        name = b"".join(iter(lambda: data.read(1), b"\0")).decode()
        if kind == STRING:
            document[name] = data.read(take("<i"))[:-1].decode()
        elif kind == BINARY:
            document[name] = data.read(take("<i") + 1)[1:]
        elif kind in (DOCUMENT, ARRAY):
            document[name] = decode(data) if kind == DOCUMENT else list(decode(data).values())
        else:
            document[name] = take(FIXED[kind])
    return document
