"""Builds the Java and Go programs of `tests/interop` into `target/interop`, and lints them on the way."""

import functools
import os
import subprocess

from .processes import ROOT, program

BUILT = ROOT / "target/interop"
# These programs are short-lived, so the optimising compiler would cost more than it gives.
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
LIST_LIBRARIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"


def run(*command, cwd=None, **variables):
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def is_stale(product, source):
    return not product.exists() or product.stat().st_mtime < source.stat().st_mtime


@functools.cache
def java_program(source, *options):
    """The command that runs one Java file, with the libraries of the `pom.xml` beside it."""
    java, javac, maven = program("java"), program("javac"), program("mvn")
    pom, classes = source.with_name("pom.xml"), BUILT / source.parent.name
    libraries, compiled = classes / "libraries", classes / f"{source.stem}.class"
    if is_stale(libraries, pom) or not all(map(os.path.exists, libraries.read_text().split(os.pathsep))):
        libraries.unlink(missing_ok=True)
        output = f"-Dmdep.outputFile={libraries}"
        run(maven, "--batch-mode", "--quiet", "--file", pom, LIST_LIBRARIES, output)
    path = ["-classpath", f"{classes}{os.pathsep}{libraries.read_text()}"]
    if is_stale(compiled, source) or is_stale(compiled, libraries):
        # The two lints that are left out judge the libraries' jars.
        lints = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-encoding", "UTF-8"]
        run(javac, *(f"-J{flag}" for flag in QUICK_JVM), *lints, *path, "-d", classes, source)
    return [java, *QUICK_JVM, "-Xmx512m", *options, *path, source.stem]


@functools.cache
def go_program(folder):
    """The path of the program that a Go module builds."""
    go, built = program("go"), BUILT / folder.name
    assert run(program("gofmt"), "-d", ".", cwd=folder) == ""
    run(go, "vet", cwd=folder)
    run(go, "build", "-buildvcs=false", "-o", built, cwd=folder)
    return built


def go_install(package, version):
    """The path of a published Go program."""
    built = BUILT / version / package.rpartition("/")[2]
    if not built.exists():
        run(program("go"), "install", f"{package}@{version}", GOBIN=str(built.parent))
    return built
