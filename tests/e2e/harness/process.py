"""Running programs, and waiting for what they do asynchronously."""

import os
import random
import socket
import subprocess
import time
from pathlib import Path


def run(*argv, stdin="", env=None, cwd=None, check=True, timeout=300) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end. `env` adds to the environment, and a None in it removes."""
    merged = {name: str(value) for name, value in (os.environ | (env or {})).items() if value is not None}
    words = [str(word) for word in argv]
    done = subprocess.run(
        words, input=stdin, env=merged, cwd=cwd, text=True, capture_output=True, timeout=timeout, check=False
    )
    assert not check or done.returncode == 0, f"{' '.join(words)} exited {done.returncode}:\n{done.stderr}"
    return done


def eventually(attempt, timeout=60):
    """Repeats `attempt` until it raises no AssertionError, and returns its result."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return attempt()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def free_port() -> int:
    """A port below the ephemeral range, so that no outgoing connection takes it before it is bound."""
    for port in random.SystemRandom().sample(range(10000, 32000), 100):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise RuntimeError("no free port")


class Daemon:
    """A server that runs until `stop`, with its output in `log`."""

    def __init__(self, log: Path, *argv, env=None):
        self.log = log
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [str(word) for word in argv], stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env
            )

    def raise_if_dead(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"{self._process.args[0]} ended:\n{self.log.read_text()[-2000:]}")

    def stop(self):
        self._process.kill()
        self._process.wait()
