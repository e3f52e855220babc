from collections import defaultdict
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from partlab import PartlabError
from partlab.shapes import vocabulary
from partlab.shapes.attributes import ATTRIBUTES, measure
from partlab.shapes.categories import CATEGORIES
from partlab.shapes.frames import orientation
from partlab.shapes.furniture import DESIGNERS, generate
from partlab.shapes.prompts import Description, named_parts
from partlab.shapes.sampling import pick

CHAIR = CATEGORIES["chair"]


@pytest.mark.parametrize("category", DESIGNERS)
def test_generated_shapes_repeat_and_fill_the_unit_sphere(category):
    shape = generate(category, 7, 512)
    assert np.array_equal(shape.points, generate(category, 7, 512).points)
    assert np.linalg.norm(shape.points, axis=1).max() == pytest.approx(1, abs=1e-5)
    assert (shape.labels is None) == CATEGORIES[category].clustered


@pytest.mark.parametrize("category", ["chair", "table", "lamp", "bed"])
def test_each_main_part_has_five_styles(category):
    styles = defaultdict(set)
    for number in range(120):
        for part, style in generate(category, number, 64).styles.items():
            styles[part].add(style)
    assert all(len(styles[part]) >= 5 for part in CATEGORIES[category].part_names if part != "ladder")


def test_chairs_stand_upright_and_face_front():
    for number in range(20):
        chair = generate("chair", number, 2048)
        back, seat, leg = (chair.points[chair.labels == part].mean(0) for part in range(3))
        assert leg[1] < seat[1] < back[1] and back[2] < seat[2]


CHANGES = {
    "height": lambda x, y, z: (x, 1.5 * y, z),
    "width": lambda x, y, z: (1.5 * x, y, z),
    "depth": lambda x, y, z: (x, y, 3 * z),
    "thickness": lambda x, y, z: (x, y, 3 * z),
    "incline": lambda x, y, z: (x, y, z - 0.3 * y),
    "curvature": lambda x, y, z: (x, y, z + x**2),
    "splay": lambda x, y, z: (x * (1 - y), y, z),
}


@pytest.mark.parametrize("name", [*CHANGES, "solidity", "girth"])
def test_each_measurement_rises_with_what_it_names(name):
    x, y, z = (torch.rand(3, 1024, generator=torch.Generator().manual_seed(0)) - 0.5) * torch.tensor([[1], [1], [0.04]])
    two_posts = (x.sign() * 0.5 + 0.04 * x, y, z)
    pair = [(x, y, z), CHANGES[name](x, y, z)] if name in CHANGES else [two_posts, (x, y, z)]
    values = measure(torch.stack([torch.stack(part, -1) for part in pair]), torch.ones(2, 3), torch.tensor([2, 2]))
    [index] = [i for i, attribute in enumerate(ATTRIBUTES) if attribute.name == name]
    assert values[1, index] - values[0, index] > 2 * ATTRIBUTES[index].margin


def test_training_prompts_vary_name_their_part_and_are_often_bare():
    description, random = Description(CHAIR.parts[0], [1, 0, -1, 0, 0, 0, 1, 0, 0, 0], "slatted"), Random(0)
    prompts = [description.draw("chair", random)[0] for _ in range(4000)]
    assert description.true_prompt() == "tall narrow inclined slatted back"
    assert sum(prompt in CHAIR.parts[0].nouns for prompt in prompts) >= 0.15 * len(prompts)
    assert len(set(prompts)) > 1000 and all(named_parts(CHAIR, prompt) == [0] for prompt in prompts)


def test_held_out_words_are_never_trained_on():
    groups = [*vocabulary.SYNONYMS.values(), *vocabulary.STYLE_SYNONYMS.values(), vocabulary.ASIDES]
    assert not set(vocabulary.HELD_OUT.values()) & {word for group in groups for word in group}


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Tall BACK", [0]),
        ("a seat back", [0]),
        ("four-legged, no arms", [2]),
        ("arm-rests and a base", [2, 3]),
        ("bent back legs", [2]),
        ("a backpack", []),
    ],
)
def test_parts_are_found_in_typed_text(text, parts):
    assert named_parts(CHAIR, text) == parts


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.booleans(), min_size=1, max_size=200).filter(any), st.integers(1, 100))
def test_pick_takes_marked_points_and_repeats_only_when_it_must(marks, count):
    mask = torch.tensor(marks)
    rows = pick(mask, count)
    assert mask[rows].all() and len(rows.unique()) == min(count, sum(marks))


def test_orientations_are_rotations_that_put_up_on_y_and_front_on_z():
    rotation = orientation("Z", "-y")
    assert np.linalg.det(rotation) == pytest.approx(1)
    assert (np.array([[0, 0, 1], [0, -1, 0]]) @ rotation.T).tolist() == [[0, 1, 0], [0, 0, 1]]
    with pytest.raises(PartlabError, match="one axis"):
        orientation("y", "-y")
