"""The `s2` command, and so the Rust SDK, through deploy/nginx.conf."""

import subprocess
from types import SimpleNamespace

import pytest
from harness.nginx import Nginx, holds_back_heads
from harness.processes import program
from harness.s2 import Basin, client_environment


@pytest.mark.once_per_host
def test_its_sessions_get_through(secured_server, name, tmp_path):
    path, basin = program("s2"), Basin(secured_server, name, create_stream_on_append=True)
    if holds_back_heads():
        pytest.skip("THE `s2` COMMAND NEEDS nginx 1.23 OR LATER: put that on PATH")
    uri, lines = f"s2://{name}/a/b", "".join(f"{n} {'x' * 1000}\n" for n in range(3000))
    with Nginx.as_deployed(tmp_path, secured_server) as nginx:
        environment = client_environment(SimpleNamespace(url=nginx.url, token=secured_server.token))
        # It must read no config of the user's, and look for no update.
        environment |= {"HOME": tmp_path, "XDG_CONFIG_HOME": tmp_path, "S2_NO_UPDATE_CHECK": "1"}
        options = {"env": environment | {"SSL_CERT_FILE": nginx.cert}, "text": True, "timeout": 120}
        subprocess.check_output([path, "append", uri], input=lines, **options)
        assert basin.tail("a/b") == 3000
        assert subprocess.check_output([path, "read", uri, "--seq-num=0", "--count=3000"], **options) == lines
