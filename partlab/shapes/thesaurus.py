"""Adjectives that training never uses, each with the word of training that it is taken for."""

from functools import cache
from pathlib import Path

TABLE = Path(__file__).with_suffix(".txt")


@cache
def thesaurus() -> dict[str, str]:
    _notice, *groups = TABLE.read_text().split("\n\n")
    return {word: side.rstrip(":") for side, *words in map(str.split, groups) for word in words}
