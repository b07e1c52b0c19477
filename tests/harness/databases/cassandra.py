"""A Cassandra server, and just enough of its wire protocol to run statements on it."""

import contextlib
import io
import json
import shutil
import socket
import struct

from ..machine import free_port, lacking
from .daemon import INSTALLED, PASSWORD, USER, Daemon, name_in, receive

JARS = INSTALLED / "cassandra"
# What Cassandra reaches into on Java 17.
INTERNALS = [
    *(f"java.base/java.{name}" for name in "io lang lang.reflect math net nio".split()),
    *(f"java.base/java.{name}" for name in "util util.concurrent util.concurrent.atomic".split()),
    *(f"java.base/jdk.internal.{name}" for name in "loader math misc ref reflect".split()),
    *["java.base/sun.nio.ch", "jdk.management/com.sun.management.internal"],
]
QUICK_START = ["skip_wait_for_gossip_to_settle=0", "ring_delay_ms=0", "superuser_setup_delay_ms=0"]
LOGGING = """<configuration>
  <appender name="out" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%level %msg%n</pattern></encoder>
  </appender>
  <root level="WARN"><appender-ref ref="out"/></root>
</configuration>"""
ERROR, STARTUP, AUTHENTICATE, QUERY, AUTH_RESPONSE = 0, 1, 3, 7, 15
ROWS, ONE, TEXT = 2, 1, 13


class Cassandra(Daemon):
    """A cluster of one, unless it joins the `members` of another. `settings` go in cassandra.yaml."""

    def __init__(self, login=False, members=(), **settings):
        self.java = shutil.which("java")
        if not self.java or not any(JARS.glob("cassandra-all-*.jar")):
            lacking("CASSANDRA IS NOT INSTALLED: its store was not tested; run .ci/databases")
        super().__init__(login)
        # The nodes of a cluster have the same ports, on different loopback addresses.
        self.address, storage_port = f"127.0.0.{len(members) + 1}", free_port()
        if members:
            self.port, storage_port = members[0].port, members[0].settings["storage_port"]
        seeds = [{"seeds": f"127.0.0.1:{storage_port}"}]
        self.settings = {
            "listen_address": self.address,
            "rpc_address": self.address,
            "storage_port": storage_port,
            "native_transport_port": self.port,
            "seed_provider": [
                {"class_name": "org.apache.cassandra.locator.SimpleSeedProvider", "parameters": seeds}
            ],
            "endpoint_snitch": "SimpleSnitch",
            "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
            "crypto_provider": [{"class_name": "org.apache.cassandra.security.JREProvider"}],
            "num_tokens": 1,
            "initial_token": str(len(members) << 61),
            "auto_bootstrap": False,
            "commitlog_sync": "batch",
            "authenticator": "PasswordAuthenticator" if login else "AllowAllAuthenticator",
            "authorizer": "CassandraAuthorizer" if login else "AllowAllAuthorizer",
            "permissions_validity": "0ms",
            # A busy machine may stall the server for longer than it allows by default.
            **{f"{kind}_timeout": "9s" for kind in ["read_request", "write_request", "cas_contention"]},
        } | settings
        (self.folder / "logback.xml").write_text(LOGGING)

    def command(self):
        # JSON is YAML.
        (self.folder / "cassandra.yaml").write_text(json.dumps(self.settings))
        config = (self.folder / "cassandra.yaml").as_uri()
        properties = [f"config={config}", f"storagedir={self.folder}", *QUICK_START]
        return [
            self.java,
            *["-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"],
            f"-javaagent:{next(JARS.glob('jamm-*.jar'))}",
            *[f"--add-opens={package}=ALL-UNNAMED" for package in INTERNALS],
            *[f"-Dcassandra.{setting}" for setting in properties],
            *["-Dcassandra-foreground=yes", "-Dlogback.configurationFile=logback.xml"],
            *[f"-Djava.io.tmpdir={self.folder}", "-classpath", f"{JARS}/*"],
            "org.apache.cassandra.service.CassandraDaemon",
        ]

    def answers(self):
        return self.run("SELECT key FROM system.local")

    def set_up(self):
        if self.login:
            self.run(f"CREATE ROLE {USER} WITH PASSWORD = '{PASSWORD}' AND LOGIN = true")

    def new_database(self, replicas=1):
        name = next(self.names)
        replication = {"class": "SimpleStrategy", "replication_factor": replicas}
        self.run(f"CREATE KEYSPACE {name} WITH replication = {replication}")
        if self.login:
            self.run(
                *(f"GRANT {right} ON KEYSPACE {name} TO {USER}" for right in ["CREATE", "SELECT", "MODIFY"])
            )
        return f"cassandra://{self.credentials}127.0.0.1:{self.port}/{name}"

    def ask(self, url, statement):
        return json.dumps(self.run(f"USE {name_in(url)}", statement))

    def fingerprint(self, url):
        name = name_in(url)
        tables = self.run(f"SELECT table_name FROM system_schema.tables WHERE keyspace_name = '{name}'")
        return json.dumps({table: self.run(f"SELECT * FROM {name}.{table}") for [table] in tables})

    def run(self, *statements):
        """Returns the last one's rows. They may hold no collection, and all but text is in hexadecimal."""
        with socket.create_connection((self.address, self.port), timeout=120) as connection:

            def call(opcode, body):
                connection.sendall(struct.pack(">BBhBi", 4, 0, 0, opcode, len(body)) + body)
                _, flags, _, opcode, size = struct.unpack(">BBhBi", receive(connection, 9))
                answer = receive(connection, size)
                assert opcode != ERROR, answer[6:]
                # A flag means warnings, which come first and which no answer that is read here has.
                return opcode, b"" if flags else answer

            if call(STARTUP, b"\0\1\0\x0bCQL_VERSION\0\x053.0.0")[0] == AUTHENTICATE:
                call(AUTH_RESPONSE, sized(b"\0cassandra\0cassandra"))
            answers = [call(QUERY, sized(text.encode()) + struct.pack(">hB", ONE, 0)) for text in statements]
        return rows(io.BytesIO(answers[-1][1]))


@contextlib.contextmanager
def cluster():
    """Gives three nodes, and the URL of a keyspace that has a replica on each."""
    with contextlib.ExitStack() as stack:
        members = []
        for _ in range(3):
            members.append(stack.enter_context(Cassandra(members=members)))
        peers = "SELECT schema_version FROM system.peers"
        members[0].wait_for(lambda: all(len(member.run(peers)) == 2 for member in members))
        url = members[0].new_database(replicas=3)
        known = f"SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = '{name_in(url)}'"
        members[0].wait_for(lambda: all(member.run(known) for member in members))
        yield members, url


def sized(data):
    return struct.pack(">i", len(data)) + data


def rows(data):
    def number(size):
        return int.from_bytes(data.read(size), "big", signed=True)

    if number(4) != ROWS:
        return []
    _flags, columns, _keyspace, _table = number(4), number(4), data.read(number(2)), data.read(number(2))
    kinds = [(data.read(number(2)), number(2))[1] for _ in range(columns)]
    shown = [bytes.decode if kind == TEXT else bytes.hex for kind in kinds]
    return [[show(data.read(max(number(4), 0))) for show in shown] for _ in range(number(4))]
