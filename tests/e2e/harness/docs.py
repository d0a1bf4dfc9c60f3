"""Runs the commands that the documentation shows."""

import re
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


class Reader:
    """Someone with certwire on their PATH, an empty home and no seed."""

    def __init__(self, certwire: Certwire, home: Path, env=None):
        self.home = home
        self.env = certwire.env | {"HOME": home, "CERTWIRE_SEED_FILE": None} | (env or {})

    def types(self, commands: str, cwd=ROOT, env=None) -> str:
        return run("bash", "-euo", "pipefail", "-c", commands, env=self.env | (env or {}), cwd=cwd).stdout

    def follows(self, page: str, *headings: str, **options) -> str:
        """Types the commands of these sections into one shell."""
        return self.types("".join(b for heading in headings for b in blocks(page, heading, "sh")), **options)


def manifests_in(printed: str) -> str:
    """Without what the commands before the last one said."""
    return printed[re.search(r"(?m)^(---|apiVersion:)", printed).start() :]
