"""Which terms of a prompt are denied or removed. Where that is unclear, they are marked as doubtful."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from partlab.inference.terms import Role, Term

REMOVALS = (Role.REMOVAL, Role.REPLACEMENT)
NEGATORS = (Role.DENIAL, Role.LESS, *REMOVALS)
TRAITS = (Role.FORM, Role.PIECE, Role.COUNT, Role.LENGTH)
CONTENT = (Role.PART, *TRAITS, Role.UNKNOWN, Role.MATERIAL)
# "No arms and the back" denies both, and "no arms and a back" only the arms.
_LIST_ARTICLES = ("the", "its", "any")
_ALTERNATIVES = ("or", "nor")


@dataclass
class Clause:
    """The terms between two links. ``link`` is the one before them; "." at the start of a sentence."""

    link: str
    terms: list[Term] = field(default_factory=list)

    def having(self, *roles: Role) -> list[Term]:
        return [term for term in self.terms if term.role in roles]

    def is_only(self, *roles: Role) -> bool:
        """Whether it is one term, as in a list."""
        rest = [term for term in self.terms if term.text not in _LIST_ARTICLES]
        return len(rest) == 1 and rest[0].role in roles


def split_clauses(terms: Sequence[Term]) -> list[Clause]:
    clauses = [Clause(".")]
    for term in terms:
        if term.role not in (Role.LINK, Role.STOP):
            clauses[-1].terms.append(term)
            continue
        link = "." if term.role == Role.STOP else {"&": "and", "w/": "with"}.get(term.text, term.text)
        if clauses[-1].terms:
            clauses.append(Clause(link))
        elif clauses[-1].link != "." or link == "nor":
            clauses[-1].link = link
        if link == "nor":
            clauses[-1].terms.append(Term(Role.DENIAL, link, term.start, term.end))
    return [clause for clause in clauses if clause.terms]


def _move_trailing_negator(clauses: Sequence[Clause], number: int) -> None:
    """Turn "arms and legs are not needed" and "arms? no" round, so that every negator precedes what it denies."""
    clause = clauses[number]
    *_, last = [None, *clause.having(*CONTENT, *NEGATORS, Role.WHOLE)]
    if last is None or last.role not in (Role.DENIAL, *REMOVALS):
        return
    if number + 1 < len(clauses) and clauses[number + 1].link == "with" and last.role != Role.REMOVAL:
        return
    if not clause.having(*CONTENT):
        if not number:
            return
        number -= 1
    # "The legs are thin but the back is not" denies something that it does not repeat.
    elliptic = last is clause.terms[-1] and last.text.endswith(("not", "n't", "nt"))
    while clause.terms and clause.terms[-1].role in (Role.FILLER, Role.VERB, *NEGATORS):
        clause.terms.pop()
    terms = clauses[number].terms
    if elliptic:
        for term in terms:
            term.doubtful = True
    elif len(parts := [at for at, term in enumerate(terms) if term.role == Role.PART]) > 1:
        terms.insert(parts[-2] + 1, last)
    else:
        while number and clauses[number].link in ("and", "or") and clauses[number - 1].is_only(Role.PART, Role.PIECE):
            number -= 1
        if not any(term.role in NEGATORS for term in clauses[number].terms):
            clauses[number].terms.insert(0, last)


def _continues_list(clauses: Sequence[Clause]) -> bool:
    """Whether the first of ``clauses`` is a further item after a negator."""
    first = clauses[0]
    if first.link == ",":
        items = list(takewhile(lambda clause: clause.link == "," and clause.is_only(*CONTENT), clauses))
        return 0 < len(items) < len(clauses) and _continues_list(clauses[len(items) :])
    return first.link in _ALTERNATIVES or (first.link == "and" and first.is_only(Role.PART, Role.PIECE))


def _is_qualified(part: Term, negator: Term, after: Sequence[Term], following: Clause | None) -> bool:
    """Whether the negator is meant for what is said of the part, as in "do not make the back tall"."""
    if after and after[0].role == Role.PIECE and not part.text.endswith("s"):
        return True
    if negator.text == "without":
        return False
    rest = list(takewhile(lambda term: term.role not in (Role.PLACE, *NEGATORS), after))
    if any(term.role in (Role.PART, Role.WHOLE) for term in rest):
        return False
    if following and following.link == "with" and not following.having(Role.PART, *NEGATORS):
        rest += following.terms
    elif negator.text == "no" and not any(term.role == Role.VERB for term in rest):
        return False
    return any(part.part in (*term.senses, term.part) or term.role == Role.LENGTH for term in rest)


def _mark(clause: Clause, negator: Term | None, following: Clause | None) -> tuple[Term | None, bool]:
    """Mark one clause. Returns its last negator, and whether that has yet to meet what it denies."""
    last = negator
    met: list[Term] = []
    doubt = False
    for at, term in enumerate(clause.terms):
        after = clause.terms[at + 1 :]
        if term.role == Role.COMPARISON:
            for other in (term, *after):
                # "Fewer legs" still asks for legs.
                other.doubtful |= not (term.text == "fewer" and other.role == Role.PART)
        elif term.role in NEGATORS:
            if negator and not met and term.role == Role.LESS:
                continue
            # Two negators may cancel, or may insist.
            doubt = negator is not None and not met and term.text not in ("neither", "nor")
            if doubt and negator:
                term.start = min(term.start, negator.start)
            last = negator = term
            met = []
        elif term.role == Role.ENOUGH and negator and negator.role == Role.DENIAL:
            for other in met:
                other.negator = None
            last = negator = None
        elif negator is None:
            continue
        elif term.role in (Role.PLACE, Role.VERB) and met:
            negator = None
        elif term.role == Role.PART:
            traits = [other for other in met if other.role in TRAITS]
            if negator.role in REMOVALS:
                # Taking points away needs certainty: "the left arm" is not both.
                unsure = (Role.UNKNOWN, Role.COUNT, Role.PIECE)
                term.doubtful |= doubt or any(other.role in unsure for other in (*met, *after[:1]))
                term.negator = negator
                for other in met:
                    if other.role in (Role.FORM, Role.MATERIAL):
                        other.role = Role.FILLER
            elif not traits and negator.role == Role.DENIAL:
                if not met and _is_qualified(term, negator, after, following):
                    continue
                term.doubtful |= doubt or bool(met)
                term.negator = negator
            negator = None
        elif term.role in CONTENT:
            # In "not tall curved back", the negator may or may not reach "curved".
            term.doubtful |= doubt or any(other.role != Role.MATERIAL for other in met)
            # "Horizontal slats, no vertical" leaves a noun unsaid.
            nounless = term.role == Role.FORM and not term.style and not any(t.role == Role.PART for t in after)
            term.doubtful |= nounless and negator.text == "no"
            term.negator = negator
            met.append(term)
            if term.role == Role.PIECE and not (after and after[0].role == Role.PART):
                negator = None
        elif term.role == Role.DEGREE:
            term.role = Role.FILLER
    # The "too" of "add arms too" denies nothing.
    pending = negator is not None and not met
    return (None, False) if last and last.role == Role.LESS and pending else (last, pending)


def mark_negations(clauses: Sequence[Clause]) -> None:
    for number in range(len(clauses)):
        _move_trailing_negator(clauses, number)
    negator, pending = None, False
    for number, clause in enumerate(clauses):
        reaches = (pending and clause.link == "with") or _continues_list(clauses[number:])
        restated = clause.terms[:1] and clause.terms[0].role in NEGATORS
        following = clauses[number + 1] if number + 1 < len(clauses) else None
        negator, pending = _mark(clause, negator if reaches and not restated else None, following)
