"""Checks the handler's imports: they point down the layers, never across protocols, and never in a circle.

Usage: layers.py [SOURCE_FOLDER]. It prints each fault, and exits with 1 if there is any.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

LAYERS = ["base", "log", "catalog", "api", "app"]
# The folders of `api` that protocols may import. Every other one is a protocol.
SHARED = {"http", "aws"}
# Lower down, a type and its operations may know each other, as `Env` and `Tx` do.
WITHOUT_CIRCLES = {"catalog", "api", "app"}
MAX_LOOSE_FILES = 3


def module_of(file: Path) -> Module:
    parts = file.with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def flatten(tree: str) -> Iterator[str]:
    """The paths in the tree of a `use`, such as `a::{b, c::{d}}`."""
    prefixes, path = [""], ""
    for token in re.findall(r"[{},]|[^{},\s]+", re.sub(r"\s+as\s+\w+", "", tree)) + [","]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
        elif token not in "},":
            path = token
            continue
        elif path:
            yield prefixes[-1] + path
        if token == "}":
            prefixes.pop()
        path = ""


def imports(module: Module, text: str) -> Iterator[Module]:
    """What a file names of its own crate, outside its comments and its unit tests."""
    text = re.sub(r"^\s*//.*", "", text.split("#[cfg(test)]\nmod tests {")[0], flags=re.MULTILINE)
    # Only at the start of a line, where rustfmt puts it: a message may hold the word too.
    use = re.compile(r"^ *(?:pub(?:\([^)]*\))? )?use ([^;]*);", re.MULTILINE)
    paths = [path for tree in use.findall(text) for path in flatten(tree)]
    for path in paths + re.findall(r"\b(?:crate|super)(?:::\w+)+", use.sub("", text)):
        parts = path.split("::")
        if parts[0] == "crate":
            yield tuple(parts[1:])
        elif ups := parts.count("super"):
            yield module[: len(module) - ups] + tuple(parts[ups:])


def fault(source: Module, target: Module) -> str | None:
    if target[0] not in LAYERS:
        return "goes through the crate's public paths"
    if LAYERS.index(target[0]) > LAYERS.index(source[0]):
        return "points up"
    is_within_api = source[0] == target[0] == "api" and len(source) > 1 and len(target) > 1
    if is_within_api and target[1] not in {source[1], *SHARED}:
        return "reaches into a protocol"
    return None


def check(root: Path) -> Iterator[str]:
    if len(list(root.glob("*.rs"))) > MAX_LOOSE_FILES:
        yield f"{root} has more than {MAX_LOOSE_FILES} loose files"
    files = {module_of(file.relative_to(root)): file for file in sorted(root.rglob("*.rs"))}
    # For each folder, which of its files and subfolders import which.
    folders: dict[Module, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for source, file in files.items():
        if not source or source[-1] == "tests" or "openapi" in source:
            continue
        if source[0] not in LAYERS:
            yield f"{file} is in no layer"
            continue
        for target in imports(source, file.read_text(encoding="utf-8")):
            if problem := fault(source, target):
                yield f"{file}: `{'::'.join(target)}` {problem}"
            fork = next((at for at, (a, b) in enumerate(zip(source, target, strict=False)) if a != b), 0)
            if fork and source[0] in WITHOUT_CIRCLES and target[: fork + 1] in files:
                folders[source[:fork]][source[fork]].add(target[fork])
    for folder, graph in folders.items():
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            yield f"{root.joinpath(*folder)}: imports run in a circle: {' <- '.join(error.args[1])}"


if __name__ == "__main__":
    faults = list(check(Path(sys.argv[1] if len(sys.argv) > 1 else "handler/src")))
    sys.exit("\n".join(faults) or None)
