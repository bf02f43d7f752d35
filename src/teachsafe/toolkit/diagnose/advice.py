"""Loads advice.toml, which gives each pattern its shape, its usual causes and what to try."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from teachsafe.core.links import Section


@dataclass(frozen=True)
class Advice:
    """What to say about one pattern. The top of advice.toml explains each field."""

    shape: str
    summary: str
    causes: tuple[str, ...]
    experiment: str
    section: Section


def _load_patterns(path: Path) -> dict[str, Advice]:
    document = tomllib.loads(path.read_text(encoding="utf-8"))
    phrases = document["phrases"]
    return {
        pattern: Advice(
            shape=entry["shape"],
            summary=entry["summary"],
            causes=tuple(cause.format_map(phrases) for cause in entry["causes"]),
            experiment=entry["experiment"].format_map(phrases),
            section=Section(**entry["section"]),
        )
        for pattern, entry in document["patterns"].items()
    }


PATTERNS = _load_patterns(Path(__file__).with_name("advice.toml"))
