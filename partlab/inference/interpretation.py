"""From what the user typed to a request: the parts that are wanted, denied or removed, and what is said of each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from partlab.inference import glossary
from partlab.inference.negation import CONTENT, NEGATORS, REMOVALS, TRAITS, Clause, mark_negations, split_clauses
from partlab.inference.terms import Dictionary, Role, Sense, Term

Span = tuple[int, int]
_NOUNS = (Role.PART, Role.WHOLE, Role.PIECE)


@dataclass(frozen=True)
class Trait:
    """One thing that is said of a part.

    Attributes:
        span: Where in the prompt, with its negator.
        sense: What it means to the model, if anything.
        style: The style that it names, if this part could have it, learned or not; or whose bars it counts.
        count: How many of the part, or of a piece of it.
        metres, dimension: A length, and what it measures if the prompt says.
        degree: 0.5 for "slightly" and 2 for "very", which stands at ``adverb``.
    """

    span: Span
    sense: Sense | None = None
    style: str = ""
    denied: bool = False
    count: int | None = None
    metres: float | None = None
    dimension: str = ""
    degree: float = 1.0
    adverb: Span | None = None


@dataclass
class PartRequest:
    """``noun`` is empty if the part is only implied. A part that is ``removed`` and ``wanted`` is replaced."""

    noun: str = ""
    wanted: bool = True
    removed: bool = False
    traits: list[Trait] = field(default_factory=list)


@dataclass
class Request:
    """``parts`` are in the prompt's order. ``unplaced`` is what it says of none of them, or says unclearly."""

    parts: dict[int, PartRequest] = field(default_factory=dict)
    unplaced: list[Span] = field(default_factory=list)

    @property
    def wanted(self) -> list[int]:
        return [part for part, asked in self.parts.items() if asked.wanted]

    @property
    def denied(self) -> list[int]:
        return [part for part, asked in self.parts.items() if not asked.wanted]

    @property
    def removed(self) -> list[int]:
        return [part for part, asked in self.parts.items() if asked.removed]


def _span(term: Term) -> Span:
    ends = [term, *filter(None, [term.negator])]
    return min(end.start for end in ends), max(end.end for end in ends)


def _head(terms: Sequence[Term]) -> Term | None:
    """The noun that ``terms`` lead up to. A last word that is unknown is taken for one."""
    head = None
    for term, after in zip(terms, [*terms[1:], Term(Role.STOP)], strict=False):
        if term.role in (Role.PLACE, Role.VERB, Role.COMPARISON, *NEGATORS):
            break
        if term.role == Role.PART:
            return after if after.role == Role.PIECE and not term.text.endswith("s") else term
        if term.role in (*_NOUNS, Role.UNKNOWN):
            head = term
        if term.role in _NOUNS and after.role != Role.PART:
            break
    return head


def _subjects(clause: Clause) -> list[Term]:
    """Its parts, but for those that only say where: the seat of "legs under the seat"."""
    parts: list[Term] = []
    placing = False
    for term in clause.terms:
        if term.role == Role.PART and not (placing and parts and term.negator is None):
            parts.append(term)
        placing = term.role == Role.PLACE or (placing and term.role in (Role.FILLER, Role.WHOLE))
    return parts


def _subject_within(clause: Clause, at: int) -> Term | None:
    term = clause.terms[at]
    head = _head(clause.terms[at + 1 :])
    if head and (head.role == Role.PART or term.role not in (Role.PIECE, Role.LENGTH)):
        return head
    parts = _subjects(clause)
    earlier = [part for part in parts if part.start <= term.start]
    if parts and (earlier or term.role != Role.FORM or not clause.having(Role.PIECE)):
        return earlier[-1] if earlier else parts[0]
    before = Clause(clause.link, clause.terms[:at])
    # What "its corners are round" says is said of no part.
    others = before.having(*_NOUNS, Role.UNKNOWN) if before.having(Role.VERB) else before.having(*_NOUNS)
    return others[0] if others else None


def _subject_nearby(clauses: Sequence[Clause], number: int, term: Term) -> Term | None:
    """For a clause without a noun: the next one, as in "thin, long legs", or the last, as in "legs: thin, long"."""
    last = None
    described = False
    for clause in reversed(clauses[:number]):
        if nouns := _subjects(clause) or clause.having(*_NOUNS):
            last = nouns[-1]
            described = any(other.start > last.start for other in clause.having(Role.FORM))
            break
    link = clauses[number].link
    looks_back = described or (term.negator is not None and link == ",")
    if term.role == Role.PIECE or (last and looks_back and link != "."):
        return last
    for clause in clauses[number + 1 :]:
        content = clause.having(*CONTENT, Role.WHOLE)
        if clause.link in (".", "with") or not content or content[0].role in _NOUNS:
            break
        if clause.having(*_NOUNS):
            return _head([other for other in clause.terms if other.role not in NEGATORS])
    return last


def _owner(clauses: Sequence[Clause], number: int, at: int) -> int | None:
    """The part that a trait is said of, or implies."""
    clause = clauses[number]
    term = clause.terms[at]
    within = _subject_within(clause, at)
    subject = within or _subject_nearby(clauses, number, term)
    if subject is None or subject.role == Role.WHOLE:
        if term.part is None and len(term.senses) == 1 and term.role == Role.FORM:
            [(part, sense)] = term.senses.items()
            telling = not sense.opposite and term.text not in glossary.AMBIGUOUS and sense.name not in glossary.HOMES
            return part if telling else None
        return term.part
    if subject.role != Role.PART:
        names_part = term.style in glossary.MOTIONS or term.text.endswith("legged")
        return term.part if names_part or within is None else None
    if subject.doubtful:
        return None
    beside = within is None and term.role == Role.PIECE and clause.link != "with" and term.negator is None
    fits = subject.part in term.senses and not beside and not (within is None and subject.negator)
    # A "swivel seat" has such a base, but a "c-shaped back" asks for none, nor "legs with bars" for a back.
    apart = within is None and not (term.role == Role.PIECE and clause.link == "with")
    if not fits and term.part is not None and (apart or term.style in glossary.MOTIONS):
        return term.part
    return None if beside else subject.part


def _trait(term: Term, part: int, before: Term | None) -> Trait:
    trait = Trait(_span(term), term.senses.get(part), term.style if term.part == part else "", bool(term.negator))
    if before and before.role == Role.DEGREE and before.value:
        trait = replace(trait, degree=before.value, adverb=_span(before))
    if term.role == Role.COUNT and term.value is not None and term.value < 1e6:
        return replace(trait, count=int(term.value))
    if term.role == Role.LENGTH:
        return replace(trait, metres=term.value, dimension=term.dimension)
    return trait


def _counted_bars(clause: Clause, at: int) -> int | None:
    """Where the bars are that a count is of, as in "three thin slats"."""
    if clause.terms[at].role != Role.COUNT:
        return None
    for place, term in enumerate(clause.terms[at + 1 :], at + 1):
        if term.style in glossary.USUAL_BARS:
            return None if term.negator or term.doubtful else place
        if term.role not in (Role.FORM, Role.MATERIAL, Role.UNKNOWN, Role.DEGREE):
            break
    return None


def _note_part(request: Request, term: Term) -> None:
    """The last mention decides, but "a sled base without legs" is still a base."""
    assert term.part is not None
    asked = request.parts.setdefault(term.part, PartRequest())
    asked.noun = term.text
    role = term.negator.role if term.negator else None
    asked.removed |= role in REMOVALS
    styled = any(not trait.denied and (trait.style or trait.sense) for trait in asked.traits)
    asked.wanted = role in (None, Role.REPLACEMENT) or (styled and role == Role.DENIAL)


def interpret(prompt: str, dictionary: Dictionary) -> Request:
    clauses = split_clauses(dictionary.cut(prompt))
    mark_negations(clauses)
    request = Request()
    for number, clause in enumerate(clauses):
        subjects = _subjects(clause)
        for at, term in enumerate(clause.terms):
            before = clause.terms[at - 1] if at else None
            if term.role in (Role.FILLER, Role.VERB, Role.PLACE, Role.WHOLE, Role.ENOUGH, *NEGATORS):
                continue
            if term.doubtful or term.role == Role.UNKNOWN:
                request.unplaced.append(_span(term))
                if term.role == Role.PIECE and term.part is not None and not clause.having(Role.PART):
                    # "Fewer slats" is about the back, though neither more nor none may be asked for.
                    request.parts.setdefault(term.part, PartRequest())
            elif term.role == Role.PART:
                if any(term is subject for subject in subjects):
                    _note_part(request, term)
            elif term.role in TRAITS or term.senses:
                bars = _counted_bars(clause, at)
                part = _owner(clauses, number, bars or at)
                if part is None:
                    adverb = before if before and before.role == Role.DEGREE else None
                    request.unplaced.append((adverb.start, term.end) if adverb else _span(term))
                    continue
                asked = request.parts.setdefault(part, PartRequest())
                trait = _trait(term, part, before)
                asked.traits.append(replace(trait, sense=None, style=clause.terms[bars].style) if bars else trait)
                # "No legs, wheels" asks for a base.
                asked.wanted |= term.part == part and term.negator is None
            elif term.role == Role.DEGREE and not any(other.role in TRAITS for other in clause.terms[at + 1 : at + 2]):
                request.unplaced.append(_span(term))
    return request
