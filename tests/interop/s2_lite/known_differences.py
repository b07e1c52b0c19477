"""The differences from `s2 lite` that are allowed. docs/compatibility.md gives the reason for each."""

import re
from typing import Any

# How a message starts, if it says which header or parameter is at fault.
PLACE = re.compile(r"Invalid header `[\w-]+`: (?:invalid JSON: )?|Failed to deserialize query string: \w+: |")


def reconcile(theirs: dict[str, Any], mine: dict[str, Any]) -> list[str]:
    """Makes `mine` like `theirs` wherever it may differ, and names each difference that it found."""
    found = []
    if isinstance(mine["body"], dict):
        for basin in mine["body"].get("basins", [mine["body"]]):
            if basin.get("location") == "local":
                basin["location"] = None
                found.append("a basin has a location")
    for their_error, my_error in zip(errors(theirs), errors(mine), strict=False):
        if their_error != my_error and is_reworded(their_error, my_error):
            my_error["message"] = their_error["message"]
            found.append("input that does not parse is described in other words")
    return found


def errors(answer: dict[str, Any]) -> list[dict[str, str]]:
    body = answer["body"]
    parts = [part.get("error", {}) for part in body] if isinstance(body, list) else [body]
    return [part for part in parts if isinstance(part, dict) and "code" in part]


def is_reworded(theirs: dict[str, str], mine: dict[str, str]) -> bool:
    their_place, my_place = (PLACE.findall(error["message"])[0] for error in (theirs, mine))
    # The rules of this header have exact texts.
    is_exact = my_place == "Invalid header `s2-stream-config`: "
    return mine["code"].startswith("bad_") and their_place == my_place and not is_exact
