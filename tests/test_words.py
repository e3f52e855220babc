"""Reading prompts. Nothing here trains: the models are the stored and the shipped ones."""

import warnings
from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import partlab
from partlab import InputWarning, PartlabError
from partlab.inference.counts import counted_parts, swap_rows
from partlab.inference.terms import key_of
from partlab.inference.wording import Phrasebook
from partlab.shapes.attributes import ATTRIBUTES
from partlab.shapes.categories import CATEGORIES
from partlab.shapes.furniture import generate
from partlab.shapes.prompts import Description, clauses
from partlab.shapes.thesaurus import thesaurus
from partlab.shapes.vocabulary import BAR_STYLES, HELD_OUT, STYLE_SYNONYMS, SYNONYMS

CHAIR = CATEGORIES["chair"]
BACK, SEAT, LEG, ARMREST = range(4)
STYLES = {
    "back": ["crossed", "cushioned", "ladder", "slatted", "solid"],
    "seat": ["cushioned", "round", "square"],
    "leg": ["cantilever", "four", "four splayed", "sled", "five-star swivel", "three"],
    "armrest": ["loop", "post", "sloping"],
}
seeded = settings(max_examples=150, deadline=None, derandomize=True)


def phrasebook(styles=STYLES, texts=(), degrees=False, **tables):
    known = {
        part.name: {
            "share": 1,
            "pairs": [[a.low, a.high] for a in ATTRIBUTES if a.name in part.attributes],
            "styles": styles.get(part.name, []),
            "texts": list(texts) if part.name == "leg" else [],
            "degrees": degrees,
        }
        for part in CHAIR.parts
    }
    return Phrasebook(CHAIR, known, **tables)


BOOK = phrasebook()
COUNTING_BOOK = phrasebook(STYLES | {"back": [*STYLES["back"], *BAR_STYLES.values()]}, degrees=True)


def worded(prompt, book=BOOK):
    request = book.read(prompt)
    return book.word(prompt, request, request.wanted, request.denied)


@pytest.mark.parametrize(
    ("text", "prompts"),
    {
        "low back": "not tall back|don't make the back tall|the back is too tall|less tall back",
        "narrow seat": "the seat isn't very wide|seat: not wide|the seat isn’t wide",
        "low narrow back": "back neither tall nor wide|not a tall or wide back",
        "long legs": "the legs are not long enough|the longest wooden legs|the chair has no legs, add them long",
        "four legs": "legs, no swivel|no wheels|non-swivel base|I don't want legs with casters|remove the wheels",
        "solid back": "no slats|back without holes|not a chair with a ladder back",
        "no armrests": "without the arms|do not add arms|armless|dont add arms|withuot arms|arms: none|arms off"
        "|leave the arms out|arms are not needed|arm-free",
        "no armrests and no back": "neither arms nor back|no arms or back|arms and back not needed",
        "back and no armrests": "no arms and a back|without arms, add a back",
        "five-star swivel legs": "wheels|like an office chair",
        "five-star swivel legs and no armrests": "armless office chair",
        "slatted back": "slats|spindles|vertical bars in the back",
        "three legs": "three legs|three legs instead of wheels|a tripod",
        "arms": "add arms too",
        "deep arms": "long arms",
        "tall back and thin long legs": "the back is tall and the legs are thin and long|tall back, thin, long legs",
    }.items(),
)
def test_a_request_is_put_in_learned_words(text, prompts):
    for prompt in prompts.split("|"):
        assert worded(prompt) == (text, [], {}), prompt


@pytest.mark.parametrize(
    ("prompt", "text", "left_out"),
    [
        ("no stretchers", "legs", ["no stretchers"]),
        ("legs 20 cm long", "legs", ["20 cm long"]),
        ("legs forty cm long", "legs", ["forty cm long"]),
        ("six legs", "legs", ["six"]),
        ("4 thin slats", "slatted back", ["4 thin"]),
        ("fewer slats", "back", ["fewer slats"]),
        ("Slightly curved back", "curved back", ["Slightly"]),
        ("sloping zigzag back", "inclined back", ["zigzag"]),
        ("tall low back", "back", ["tall low"]),
        ("a wide chair standing on thin legs", "thin legs", ["wide", "standing"]),
        ("back with a star pattern", "back", ["star pattern"]),
        ("cantilever arms", "arms", ["cantilever"]),
        ("a ladder back, no vertical", "ladder back", ["no vertical"]),
        ("four legs with wheels", "four legs", ["wheels"]),
    ],
)
def test_what_cannot_be_obeyed_is_reported(prompt, text, left_out):
    assert worded(prompt) == (text, left_out, {})


@pytest.mark.parametrize("prompt", ["", "tall", "don't remove the arms", "remove the left arm", "no metal legs"])
def test_an_unclear_request_is_refused_with_known_phrases(prompt):
    with pytest.raises(PartlabError, match=r"asks for no part of a chair.*'open back'"):
        BOOK.check(prompt)


@pytest.mark.parametrize(
    ("prompt", "removed", "wanted"),
    [
        ("remove the arms and the back", [ARMREST, BACK], []),
        ("take the arms off and add legs", [ARMREST], [LEG]),
        ("replace the legs with a sled base", [LEG], [LEG]),
        ("remove the slats from the back", [], [BACK]),
        ("no arms", [], []),
    ],
)
def test_only_a_plain_order_removes_a_part(prompt, removed, wanted):
    request = BOOK.read(prompt)
    assert (request.removed, request.wanted) == (removed, wanted)


@pytest.mark.parametrize(
    ("prompt", "field", "value"),
    [
        ("legs 45 cm long", "metres", 0.45),
        ("18 inch legs", "metres", 0.4572),
        ('legs, 18"', "metres", 0.4572),
        ("0.45m legs", "metres", 0.45),
        ("legs with a length of 450 mm", "metres", 0.45),
        ("legs 2 feet long", "metres", 0.6096),
        ("2 feet", "count", 2),
        ("very thin legs", "degree", 2),
        ("a bit splayed legs", "degree", 0.5),
    ],
)
def test_lengths_counts_and_degrees_are_read(prompt, field, value):
    [trait] = BOOK.read(prompt).parts[LEG].traits
    assert getattr(trait, field) == pytest.approx(value)


def test_a_denied_style_is_reported_if_the_model_knows_no_other():
    assert worded("no wheels", phrasebook({})) == ("legs", ["no wheels"], {})
    assert worded("not four legs", phrasebook({"leg": ["four", "four splayed"]})) == ("legs", ["not four"], {})


@pytest.mark.parametrize(
    ("prompt", "text", "left_out"),
    [
        ("3 slats", "three-slat back", []),
        ("a backrest with five thin vertical bars", "five-slat backrest", ["thin"]),
        ("2-slat back", "two-slat back", []),
        ("four rungs", "four-rung back", []),
        ("ladder back with four slats", "four-rung back", []),
        ("three legs and a back of four horizontal slats", "three legs and four-rung back", []),
        ("slatted back", "four-slat back", []),
        ("ladder back", "three-rung back", []),
        ("nine slats", "four-slat back", ["nine"]),
        ("slatted back with two cushions", "four-slat back", ["two cushions"]),
        ("legs with three rungs", "legs", ["three rungs"]),
        ("legs with three bars", "legs", ["three bars"]),
        ("open back, no slats", "open crossed back", []),
        ("extremely tall, a bit curved back", "very tall slightly curved back", []),
        ("really splayed legs", "very splayed four legs", []),
        ("three thick legs", "three thick legs", []),
        ("a thick base", "thick base", []),
        ("not very tall back", "low back", []),
        ("hole in the back", "open three-rung back", []),
        ("very airy back", "very airy two-rung back", []),
        ("open arms", "open arms", []),
        ("very solid back", "solid back", ["very"]),
        ("wheel-like legs", "legs", ["wheel"]),
        ("very round seat", "round seat", ["very"]),
    ],
)
def test_bars_are_counted_and_degrees_kept_for_a_model_that_learned_them(prompt, text, left_out):
    assert worded(prompt, COUNTING_BOOK) == (text, left_out, {})


def test_a_guessed_word_is_used_only_for_a_part_that_it_suits_and_that_is_said():
    assert worded("scrawny legs and an arched back") == (
        "thin legs and curved back",
        [],
        {"scrawny": "thin", "arched": "curved"},
    )
    assert worded("arched legs") == ("legs", ["arched"], {})
    book = phrasebook(slots=[{}, {}, {"thin": [3]}, {}], guessed=[{}, {}, {"wee": [3], "three": [3]}, {}])
    assert worded("three legs, not wee", book) == ("three thick legs", [], {"wee": "thin"})


def test_no_held_out_word_is_in_the_glossary():
    for word in HELD_OUT.values():
        term = BOOK.dictionary.terms.get(key_of(word))
        assert term is None or (word in thesaurus() and all(sense.guessed for sense in term.senses.values()))


def test_a_users_own_texts_and_words_reach_the_network():
    texts = ["baroque claws", "legs with no stretchers"]
    encoder = phrasebook(texts=texts)
    lexicon = phrasebook(texts=texts, slots=[{}, {}, {"gothic": [5]}, {}], guessed=[{}] * 4)
    for book in (encoder, lexicon):
        assert [worded(text, book)[:2] for text in texts] == [("baroque claws legs", []), (texts[1], [])]
        assert worded("gothic legs", book)[:2] == ("gothic legs", [])
        assert worded("legs, not baroque", book)[:2] == ("legs", ["not baroque"])


@seeded
@given(st.integers(0, 3), st.randoms(use_true_random=False))
def test_a_true_prompt_reaches_the_network_unchanged(part, random: Random):
    own = CHAIR.parts[part]
    sides = [random.choice([-1, 0, 1]) * (attribute.name in own.attributes) for attribute in ATTRIBUTES]
    description = Description(own, sides)
    assert worded(description.true_prompt()) == (description.true_prompt(), [], {})


DENIALS = (
    "not {} {}",
    "a {1}, not {0}",
    "the {1} isnt very {0}",
    "do not make the {1} {0}",
    "a non-{} {}",
    "less {} {}",
)


@seeded
@given(st.permutations(range(4)), st.sampled_from([", ", " and ", ". ", " but "]), st.data())
def test_nothing_that_is_denied_is_asked_for(parts, link, data):
    """One part is denied, one has an attribute denied, and one has a style denied."""
    gone, shaped, styled = parts[:3]
    nouns = [data.draw(st.sampled_from(part.nouns)) for part in CHAIR.parts]
    side, opposite = data.draw(st.sampled_from(BOOK.known[shaped]["pairs"]).flatmap(st.permutations))
    style = data.draw(st.sampled_from([s for s in BOOK.known[styled]["styles"] if s not in SYNONYMS]))
    sentences = [
        data.draw(st.sampled_from(["no {}", "without the {}", "don't add any {}", "remove the {}"])).format(
            nouns[gone]
        ),
        data.draw(st.sampled_from(DENIALS)).format(side, nouns[shaped]),
        f"no {style} {nouns[styled]}",
    ]
    prompt = link.join(data.draw(st.permutations(sentences)))
    # As the network's lexicon will read it.
    heard = {part: (asked, set(words) - {"and"}) for part, asked, words in clauses(CHAIR, worded(prompt).text)}
    assert heard[gone] == (False, {"no"}) and heard[shaped] == (True, {opposite})
    assert heard[styled][0] and heard[styled][1] and not heard[styled][1] & set(style.split()[-1:])


WORDS = "no not without less too enough remove take off and or nor with , . ? : the of than legs back arms tall very"
WORDS += " wheels slats 4 45 cm long 1e999 ones one chair is zigzag İ height - ( "


@seeded
@given(st.lists(st.sampled_from(WORDS.split()), max_size=12).map(" ".join))
def test_any_prompt_gives_only_words_of_training(prompt):
    groups = [*SYNONYMS.values(), *STYLE_SYNONYMS.values(), *(part.nouns for part in CHAIR.parts), ["and no"]]
    wording = worded(prompt)
    assert set(wording.text.split()) <= {word for group in groups for text in group for word in text.split()}
    assert all(quote and quote in prompt for quote in wording.left_out)


@pytest.mark.parametrize("name", ["p2m2_1", "partflow_2"])
def test_a_stored_model_neither_reverses_nor_guesses(name):
    path = Path(__file__).with_name("formats") / f"{name}.safetensors"
    model, points = partlab.load(path), np.load(path.with_suffix(".npz"))["points"]
    with warnings.catch_warnings(record=True, action="always") as cautions:
        [done] = model.complete(points, "round legs, 45 cm long, not thick", "y", "+z")
    assert done.prompt == "thin legs"
    assert any("left out 'round', '45 cm long', and understood 'thin legs'" in str(c.message) for c in cautions)


@pytest.fixture(scope="module")
def furniture():
    return partlab.load("furniture")


@pytest.fixture(scope="module")
def armchair():
    chairs = (generate("chair", 3 * number + 2, 4000) for number in range(99))
    return next(chair for chair in chairs if chair.styles["leg"] == "four-leg" and ARMREST in chair.labels)


@pytest.mark.filterwarnings("ignore::partlab.InputWarning")
def test_a_removed_part_is_taken_out_and_not_grown_again(furniture, armchair):
    [done] = furniture.complete(armchair.points, "remove the arms", up="y", category="chair")
    assert ARMREST not in done.labels and done.kept[armchair.labels == ARMREST].mean() < 0.5


def test_a_counted_part_replaces_the_new_points_at_its_own_heights():
    assert counted_parts(CHAIR, "tall three-slat back and four legs") == [BACK]
    assert counted_parts(CHAIR, "slatted back and tripod base") == [LEG]
    post = np.linspace((0, 0, 0), (0, 1, 0), 50, dtype=np.float32)
    # On the post; beside it and of its part; beside it and of another part; of its part but far above it.
    points = np.array([(0.01, 0.5, 0), (0.5, 0.5, 0), (0.5, 0.5, 0), (0, 2, 0)], np.float32)
    kept, nearest = swap_rows(points, np.array([False, True, False, True]), post)
    assert kept.tolist() == [2, 3] and nearest.tolist() == [0] * 50


def test_legs_get_their_length_in_the_files_unit(furniture, armchair):
    seat = armchair.points[armchair.labels == SEAT]
    scale = 450 / np.ptp(seat[:, 0])
    points, underside = scale * armchair.points[armchair.labels != LEG], scale * seat[:, 1].min()
    for length in (300, 600):
        prompt = f"four legs {length // 10} cm long"
        [done] = furniture.complete(points, prompt, up="y", category="chair", unit="mm")
        assert underside - np.quantile(done.points[done.generated, 1], 0.005) == pytest.approx(length, abs=45)
    with pytest.warns(InputWarning, match="left out '60 cm long'"):
        furniture.complete(points, prompt, up="y", category="chair")
    with pytest.raises(PartlabError, match="--unit"):
        furniture.complete(points, prompt, unit="yard")
