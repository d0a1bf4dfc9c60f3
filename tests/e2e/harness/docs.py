"""Runs the commands that the documentation shows."""

import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from .process import run
from .tools import ROOT, Certwire


def blocks(page: str, heading: str, language: str) -> list[str]:
    """The fenced blocks of one section."""
    sections = re.split(r"(?m)^(?=#+ .*\n\n)", (ROOT / page).read_text())
    (section,) = (text for text in sections if text.partition("\n")[0].lstrip("# ") == heading)
    found = re.findall(rf"(?ms)^```{language}\n(.*?)^```$", section)
    assert found, f"{page} has no {language} block under {heading}"
    return found


def shown_yaml(page: str, heading: str):
    return yaml.safe_load(blocks(page, heading, "yaml")[0])


@dataclass
class Exchange:
    """A block of commands, and what the page says that they print."""

    commands: str
    quoted: str = ""


def exchanges(page: str) -> list[Exchange]:
    """Every `sh` block of a page, in order, with the `text` block that follows it."""
    found: list[Exchange] = []
    for language, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", (ROOT / page).read_text()):
        assert language in ("sh", "text"), f"nothing would check this block of {page}:\n{text}"
        if language == "sh":
            found.append(Exchange(text))
        else:
            found[-1].quoted += text
    return found


class Quotes:
    """Finds a page's quoted lines, whole and in order, in what was printed.

    `…` stands for any text, and a date or a count of years for any other. A seed's fingerprint stands for
    the same real one all through the page.
    """

    FINGERPRINT = r"\b[0-9a-f]{8}\b"

    def __init__(self):
        self._fingerprints: dict[str, str] = {}

    def assert_printed(self, quoted: str, printed: str):
        rest = (self._steady(line) for line in printed.splitlines())
        for line in filter(None, map(self._steady, quoted.splitlines())):
            pattern = re.sub(self.FINGERPRINT, "([0-9a-f]{8})", re.escape(line))
            match = next(
                filter(None, (re.fullmatch(pattern.replace("…", ".*"), real) for real in rest)), None
            )
            assert match, f"the page quotes `{line}`, but the commands printed:\n{printed}"
            for shown, real in zip(re.findall(self.FINGERPRINT, line), match.groups(), strict=True):
                assert self._fingerprints.setdefault(shown, real) == real, f"{shown} has changed:\n{printed}"
        assert len(set(self._fingerprints.values())) == len(self._fingerprints), self._fingerprints

    @staticmethod
    def _steady(line: str) -> str:
        return " ".join(re.sub(r"\b(\d{4}-\d\d-\d\d|\d+y)\b", "TIME", line).split())


class Reader:
    """Someone with certwire on their PATH, an empty home and no seed."""

    def __init__(self, certwire: Certwire, home: Path, env=None):
        self.home = home
        self.env = certwire.env | {"HOME": home, "CERTWIRE_SEED_FILE": None} | (env or {})

    def types(self, commands: str, cwd=ROOT, env=None) -> str:
        return run("bash", "-euo", "pipefail", "-c", commands, env=self.env | (env or {}), cwd=cwd).stdout

    def sees(self, commands: str, status=0) -> str:
        """What a terminal would show, from commands that end with this status."""
        shell = "bash", "-euo", "pipefail", "-c", f"exec 2>&1\n{commands}"
        done = run(*shell, env=self.env, cwd=ROOT, check=False)
        assert done.returncode == status, f"{commands}exited {done.returncode}:\n{done.stdout}"
        return done.stdout

    def follows(self, page: str, *headings: str, **options) -> str:
        """Types the commands of these sections into one shell."""
        return self.types("".join(b for heading in headings for b in blocks(page, heading, "sh")), **options)


def manifests_in(printed: str) -> str:
    """Without what the commands before the last one said."""
    return printed[re.search(r"(?m)^(---|apiVersion:)", printed).start() :]
