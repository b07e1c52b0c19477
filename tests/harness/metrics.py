"""A server's `/metrics`."""


def metrics(server):
    """Each sample's value, by its name and labels without the leading `tailrace_`."""
    lines = server.http.get("/metrics").raise_for_status().text.splitlines()
    samples = (line.removeprefix("tailrace_").rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name: float(value) for name, value in samples}
