"""nginx, run from a folder of its own on a port of its own, with a certificate for 127.0.0.1."""

import os
import re
import shutil
import socket
import ssl
import subprocess

from .machine import free_port, lacking
from .processes import ROOT, program, wait_until

# What Debian's nginx.conf has around the files in conf.d, with the logs in their default form.
MAIN = """
pid nginx.pid;
error_log nginx.log info;
events {{}}
http {{
    access_log default.log;
    gzip on;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    scgi_temp_path temp; uwsgi_temp_path temp;
    {site}
}}
"""


def nginx_program():
    # No variable names it, since nginx has a meaning of its own for NGINX.
    return shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin") or lacking(
        "`nginx` IS NOT INSTALLED"
    )


def holds_back_heads():
    """Under TLS, an old nginx sends a response's head in HTTP/2 only once it has some of the body."""
    version = subprocess.run([nginx_program(), "-v"], capture_output=True, text=True).stderr
    return tuple(map(int, re.search(r"/(\d+)\.(\d+)", version).groups())) < (1, 23)


def certificate(folder, name="IP:127.0.0.1"):
    cert, key = folder / "cert.pem", folder / "key.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test".split()
    # rustls takes no authority's certificate as a server's.
    extensions = ["-addext", f"subjectAltName={name}", "-addext", "basicConstraints=CA:FALSE"]
    command = [program("openssl"), *request, *extensions, "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key


def edited(text, changes):
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Nginx:
    """A context manager. `config` gets the port, and gives the text of nginx.conf."""

    def __init__(self, folder, config):
        self.folder, self.port = folder, free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.cert, _ = certificate(folder)
        self.tls = ssl.create_default_context(cafile=self.cert)
        (folder / "nginx.conf").write_text(config(self.port))

    @classmethod
    def as_deployed(cls, folder, server, base_path=""):
        """deploy/nginx.conf, with only the changes that it asks for."""
        site = (ROOT / "deploy/nginx.conf").read_text()
        changes = {
            "server 127.0.0.1:3000": f"server 127.0.0.1:{server.port}",
            "/etc/ssl/tailrace/fullchain.pem": "cert.pem",
            "/etc/ssl/tailrace/privkey.pem": "key.pem",
            "/var/log/nginx/tailrace.log": "access.log",
            "location / {": f"location {base_path or '/'} {{",
        }

        def config(port):
            return MAIN.format(site=edited(site, changes | {"listen 443": f"listen 127.0.0.1:{port}"}))

        return cls(folder, config)

    def __enter__(self):
        # Started by root, its workers would otherwise be a user who cannot enter the folder.
        settings = "daemon off;" + ("user root;" if os.geteuid() == 0 else "")
        command = [nginx_program(), "-p", self.folder, "-c", "nginx.conf", "-e", "nginx.log", "-g", settings]
        with (self.folder / "stderr.log").open("wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(lambda: self.process.poll() is not None or is_listening(self.port), "nginx to start")
        assert self.process.poll() is None, self.logs()
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(timeout=60)

    def logs(self):
        return "".join(log.read_text() for log in self.folder.glob("*.log"))
