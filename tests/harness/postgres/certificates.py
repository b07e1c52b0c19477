"""A PostgreSQL server with TLS and passwords, and certificates for it, right and wrong."""

import contextlib

from . import Postgres

PASSWORD = "hunter2"

# The first four servers are made as PostgreSQL's manual shows, with RSA keys and no alternative names.
CERTIFICATES = r"""set -e; umask 077
rsa='-newkey rsa:2048'; ec='-newkey ec -pkeyopt ec_paramgen_curve:P-256'; ca=basicConstraints=critical,CA:TRUE
self() { openssl req -new -x509 -nodes -text -days 2 $3 -subj "/CN=$2" -keyout $1.key -out $1.crt; }
# Name, common name, kind of key, issuer, extensions, days. The file holds the whole chain.
issue() {
    printf '%s\n' $5 >extensions
    openssl req -new -nodes $3 -subj "/CN=$2" -keyout $1.key |
        openssl x509 -req -text -days ${6:-2} -CA $4.crt -CAkey $4.key ${5:+-extfile extensions} -out $1.crt
    cat $4.crt >>$1.crt
}
self root root "$rsa"
issue intermediate intermediate "$ec" root $ca
self self-signed db.test "$rsa"
issue version-1 db.test "$rsa" root
issue chained db.test "$ec" intermediate
issue common-name db.test "$ec" root basicConstraints=CA:FALSE
issue modern other.test "$ec" root subjectAltName=DNS:db.test,IP:127.0.0.1
issue authority db.test "$ec" root $ca
issue wildcard '*.db.test' "$ec" root
issue renamed db.test "$ec" root subjectAltName=DNS:other.test
issue expired db.test "$ec" root '' -1
issue for-clients db.test "$ec" root "$ca extendedKeyUsage=clientAuth"
issue by-a-server db.test "$ec" modern
issue last last "$ec" root $ca,pathlen:0
issue one-more one-more "$ec" last $ca
issue too-deep db.test "$ec" one-more
issue limited limited "$ec" root "$ca nameConstraints=permitted;DNS:other.test"
issue out-of-bounds db.test "$ec" limited basicConstraints=CA:FALSE
issue out-of-bounds-1 db.test "$ec" limited
self namesake root "$rsa"
issue by-a-namesake db.test "$ec" namesake
"""

RULES = """
host all postgres 127.0.0.1/32 trust
hostssl all encrypted 127.0.0.1/32 scram-sha-256
hostnossl all plain 127.0.0.1/32 scram-sha-256
"""


@contextlib.contextmanager
def secured():
    """The role `encrypted` gets in only with TLS, and `plain` only without."""
    with Postgres() as server:
        server.shell(CERTIFICATES)
        for role in ("encrypted", "plain"):
            server.sql(server.url(), f"CREATE ROLE {role} LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
        (server.folder / "data/pg_hba.conf").write_text(RULES)
        yield server


def present(server, certificate, newest_protocol=""):
    """Has the server show this certificate from now on, or with `None` turn TLS off."""
    path = server.folder / (certificate or "modern")
    files = {"ssl_cert_file": f"{path}.crt", "ssl_key_file": f"{path}.key"}
    server.configure(ssl=bool(certificate), ssl_max_protocol_version=newest_protocol, **files)
