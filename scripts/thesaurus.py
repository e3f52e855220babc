"""Derive partlab/shapes/thesaurus.txt from WordNet 3.0's database files: thesaurus.py /usr/share/wordnet

A word is proposed for the side of an attribute if one of its senses lies near that side's own, in WordNet's graph and
to a sentence model. The proposals in thesaurus_struck.txt were read and found wrong.
"""

import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import torch
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from partlab.shapes.thesaurus import TABLE
from partlab.shapes.vocabulary import SYNONYMS, UNSHAPING

ENCODER = "sentence-transformers/all-mpnet-base-v2"
STRUCK = Path(__file__).with_name("thesaurus_struck.txt")
# The spatial senses of words of training, numbered as adjectives and then as verbs.
SEEDS = {
    "tall": "tall.1 high.2 long.2 long.3 elongated.1 elongated.2 lengthened.2 towering.1",
    "low": "low.2 short.2 short.3 stubby.1 squat.2 truncated.5",
    "wide": "wide.1 wide.4 wide.6 spacious.2 broadened.1",
    "narrow": "narrow.1 tight.1 constricted.2 cramped.1 close-set.1",
    "deep": "deep.3 deep.8 roomy.1 protruding.1",
    "shallow": "shallow.1 recessed.1",
    "thick": "thick.1 thick.5 chunky.2 heavy.1 bulky.1 fat.1 fat.2 sturdy.1 sturdy.3 massive.1",
    "thin": "thin.1 thin.2 thin.3 slim.1 slender.3 spindly.1",
    "inclined": "inclined.2 inclined.7 reclined.1 tilted.1 tilted.2 oblique.1",
    "upright": "upright.1 upright.3 vertical.1 straight.4",
    "curved": "curved.1 curved.4 rounded.1 bowed.2 concave.1",
    "flat": "flat.1 flat.2 planar.1 even.3",
    "solid": "solid.3 solid.5 closed.1 unbroken.5",
    "open": "open.9 hollow.1 see-through.1 perforated.2 gapped.1",
    "splayed": "splayed.1 splayed.2 flared.2 diverging.1 diverging.2 spread-out.1",
    "straight": "straight.2 straight.8 parallel.1",
}
# WordNet's pointers: similar to, verb group, participle of, derived from, and kind of; also see; all of those.
SIMILAR, SEE_ALSO, RELATED = "&$<+~", "^", "&$<+~^@"
GRAPH_WEIGHT = 0.6
MENTION_WEIGHT = 0.15
# Each rarer sense of a word counts for so much of the one before.
SENSE_DECAY = 0.95
MIN_SCORE = 0.55


class Synset(NamedTuple):
    words: list[str]
    pointers: list[tuple[str, str]]
    definition: str


def _participles(verb):
    if re.fullmatch("[^aeiou]+[aeiou][bdgmnpt]", verb):
        verb += verb[-1]
    return re.sub("(?<=[^aeiou])y$", "i", verb).removesuffix("e") + "ed", verb.removesuffix("e") + "ing"


def read_wordnet(folder):
    """The synsets, and those of each adjective and participle, commonest first."""
    synsets, senses = {}, defaultdict(list)
    for name, kind in (("adj", "a"), ("verb", "v")):
        data, index = (re.findall(r"(?m)^\S.*", (folder / f"{file}.{name}").read_text()) for file in ("data", "index"))
        for line in data:
            head, gloss = line.split(" | ", 1)
            fields = head.split()
            end = 4 + 2 * int(fields[3], 16)
            words = [word.partition("(")[0].lower().replace("_", " ") for word in fields[4:end:2]]
            starts = range(end + 1, end + 1 + 4 * int(fields[end]), 4)
            pointers = [(fields[at], fields[at + 2].replace("s", "a") + fields[at + 1]) for at in starts]
            synsets[kind + fields[0]] = Synset(words, pointers, gloss.partition('"')[0].strip(" ;"))
        for fields in map(str.split, index):
            for word in [fields[0]] if kind == "a" else _participles(fields[0]):
                if re.fullmatch("[a-z]+(-[a-z]+)?", word):
                    senses[word] += [kind + offset for offset in fields[-int(fields[2]) :]]
    return synsets, senses


@torch.no_grad()
def embed(texts):
    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER).bfloat16()
    vectors = {}
    by_length = sorted(set(texts), key=lambda text: (len(text), text))
    for start in range(0, len(by_length), 128):
        batch = by_length[start : start + 128]
        tokens = tokenizer(batch, padding=True, truncation=True, max_length=32, return_tensors="pt")
        sums = (model(**tokens).last_hidden_state.float() * tokens.attention_mask[..., None]).sum(1)
        vectors |= dict(zip(batch, functional.normalize(sums), strict=True))
    return torch.stack([vectors[text] for text in texts])


def _regressed(texts, examples, targets):
    """Each text's score for each side, by a ridge regression on the rows that are examples."""
    vectors = embed(texts)
    vectors = functional.normalize(vectors - vectors.mean(0))
    known = vectors[examples]
    return vectors @ known.T @ torch.linalg.solve(known @ known.T + torch.eye(len(known)), targets[examples])


def proposals(synsets, senses):
    def near(names, pointers):
        return {to for name in names for kind, to in synsets[name].pointers if kind in pointers and to in synsets}

    def said(name):
        return set(re.findall("[a-z-]+", synsets[name].definition))

    def marks(items, groups):
        return torch.tensor([[item in group for group in groups] for item in items]).float()

    known = {word for group in SYNONYMS.values() for word in group}
    names = {name for word in known for name in senses.get(word, ())}
    names |= near(names, RELATED)
    names = sorted(names | near(names, "&") | {name for name in synsets if said(name) & known})

    seeds = [{senses[w][int(n) - 1] for w, n in re.findall(r"(\S+)\.(\d+)", text)} for text in SEEDS.values()]
    graph = torch.zeros(len(names), len(SEEDS))
    for side, own in enumerate(seeds):
        similar, also = near(own, SIMILAR), near(own, SEE_ALSO)
        rings = {0.3: also | near(also, SIMILAR), 0.5: near(similar, SIMILAR), 0.75: similar, 1.0: own}
        graph[:, side] = (marks(names, rings.values()) * torch.tensor(list(rings))).amax(1)
    mentions = torch.tensor([[bool(said(name) & set(SYNONYMS[side])) for side in SEEDS] for name in names])
    definitions = [f"{', '.join(synsets[name].words[:3])}: {synsets[name].definition}" for name in names]
    seeded = marks(names, seeds)
    scores = _regressed(definitions, seeded.any(1), seeded) + GRAPH_WEIGHT * graph + MENTION_WEIGHT * mentions
    by_sense = dict(zip(names, scores, strict=True))

    trained = known | set(UNSHAPING)
    words = sorted(trained | {word for word, own in senses.items() if by_sense.keys() & own})
    by_word = _regressed(words, marks(words, [trained])[:, 0] > 0, marks(words, [SYNONYMS[side] for side in SEEDS]))
    for word, own_score in zip(words, by_word, strict=True):
        # "Uncovered" and "armless" are read as negations.
        if word not in trained and not re.search("^(un|non)|less$", word):
            own = [SENSE_DECAY**rank * by_sense[name] for rank, name in enumerate(senses[word]) if name in by_sense]
            score, side = (torch.stack(own).amax(0) + own_score).max(0)
            if score > MIN_SCORE:
                yield word, list(SEEDS)[side]


if __name__ == "__main__":
    struck = set(STRUCK.read_text().split())
    table = defaultdict(list)
    for word, side in proposals(*read_wordnet(Path(sys.argv[1]))):
        table[side] += [word] * (word not in struck)
    notice = re.findall("(?m)^#.*\n", TABLE.read_text())
    groups = [
        textwrap.fill(" ".join(table[side]), 120, initial_indent=f"{side}: ", break_on_hyphens=False) for side in SEEDS
    ]
    TABLE.write_text("\n".join(["".join(notice), "\n\n".join(groups), ""]))
