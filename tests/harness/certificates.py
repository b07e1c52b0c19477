"""Certificates for servers on this machine."""

import subprocess

from .processes import program


def self_signed(folder, name, is_leaf=False):
    """Returns the paths of a new certificate for 127.0.0.1, and of its key. rustls takes only a leaf."""
    cert, key = folder / f"{name}.pem", folder / f"{name}.key"
    request = (
        "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -addext subjectAltName=IP:127.0.0.1"
    )
    if is_leaf:
        request += " -addext basicConstraints=critical,CA:FALSE"
    command = [program("openssl"), *request.split(), "-subj", f"/CN={name}", "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key
