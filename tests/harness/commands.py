"""Runs the commands that are clients of a server: export, import, tail and health."""

import json
import subprocess

from .processes import TAILRACE, clean_environment


def environment(**variables):
    """None of the credentials or endpoints of the person who runs the tests."""
    ours = {name: value for name, value in clean_environment().items() if not name.startswith("AWS_")}
    return ours | {name: str(value) for name, value in variables.items() if value is not None}


class Commands:
    """`variables` say where the server is, and who calls."""

    def __init__(self, **variables):
        self.variables = variables

    @classmethod
    def of(cls, server):
        return cls(TAILRACE_ENDPOINT=server.url, TAILRACE_ROOT_TOKEN=server.token)

    def but(self, **variables):
        """`None` unsets a variable."""
        return Commands(**self.variables | variables)

    def start(self, *args, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [TAILRACE, *map(str, args)], env=environment(**self.variables), **pipes | options
        )

    def run(self, *args, input=b"", status=0):
        """Returns standard output and standard error. `input` is bytes, or the objects of JSON Lines."""
        with self.start(*args) as process:
            try:
                out, err = process.communicate(
                    input if isinstance(input, bytes) else to_lines(input), timeout=200
                )
            finally:
                process.kill()
        assert process.returncode == status, err.decode()
        return out.decode(), err.decode()

    def export(self, *args):
        return from_lines(self.run("export", *args)[0])

    def load(self, lines, *args):
        """Imports from standard input, and returns what that said."""
        return self.run("import", *args, "-", input=lines)[1]

    def refusal(self, *args, input=b""):
        return self.run(*args, input=input, status=1)[1]


def to_lines(objects):
    return b"".join(json.dumps(each).encode() + b"\n" for each in objects)


def from_lines(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]
