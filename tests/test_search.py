"""Algorithm 1, and how prompts become questions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emovote.core.scoring import f1
from emovote.prompting.search import SearchSettings, prompt_score, search
from emovote.prompting.templates import fill, flaw, read_seeds
from emovote.runtime.errors import EmovoteError

SETTINGS = {
    "rounds": 4,
    "prune_below": 0.5,
    "min_gain": 0.01,
    "keep": 2,
    "population": 3,
    "validation_rows": 1,
    "max_examples": 2,
}


def run(score, seeds="abcd", rewrite=lambda template: template + "+", **changes):
    return search(
        SearchSettings(**SETTINGS | changes),
        list(seeds),
        lambda prompts, _: [score(prompt) for prompt in prompts],
        lambda templates, _: [rewrite(template) for template in templates],
        examples=list(range(9)),
        seed=0,
    )


def rising(prompt):
    return 0.6 + 0.05 * len(prompt.template) + 0.02 * len(prompt.examples)


def test_both_operators_grow_prompts_until_the_last_round():
    tried = run(rising)
    by_number = {candidate.number: candidate for candidate in tried}
    assert (tried[0].prompt.template, tried[0].round) == ("a+++", 4)
    assert (
        len({c.prompt for c in tried}) == len(tried) <= SearchSettings(**SETTINGS).most_prompts(4)
    )
    for child in (candidate for candidate in tried if candidate.parent):
        parent = by_number[child.parent].prompt
        if child.operator == "StructVar":
            assert child.prompt == parent._replace(template=parent.template + "+")
        else:
            assert child.prompt.template == parent.template
            assert child.prompt.examples[:-1] == parent.examples[-1:]


def test_it_stops_when_the_gain_is_under_eta_and_seeds_can_win():
    tried = run(lambda prompt: 0.9 - rising(prompt) / 10)
    assert max(candidate.round for candidate in tried) == 2
    assert [candidate.operator for candidate in tried[:2]] == ["seed", "seed"]


@pytest.mark.parametrize(
    ("scores", "parents"),
    [
        ([0.9, 0.8, 0.7, 0.6], {1, 2, 3}),
        ([0.4, 0.8, 0.7, 0.49], {2, 3}),
        ([0, 0.3, 0, 0.2], {2, 4}),
    ],
)
def test_pruning_drops_those_below_tau_but_leaves_k(scores, parents):
    tried = run(lambda prompt: scores["abcd".index(prompt.template[0])], rounds=2)
    assert {candidate.parent for candidate in tried} - {None} == parents


def test_a_spoilt_rewrite_is_dropped():
    assert "StructVar" not in {c.operator for c in run(rising, rewrite=lambda template: None)}


@given(st.integers(0, 2**32 - 1))
def test_a_prompts_score_is_the_tracks_metrics_at_the_best_threshold(seed):
    rng = np.random.default_rng(seed)
    gold = np.append(rng.integers(0, 4, 28), [0, 3]).astype(float)
    scores = (gold + rng.random(30) * 4 + 0.1).round(1)
    best = max(f1((gold > 0) * 1.0, (scores >= cut) * 1.0) for cut in np.unique(scores))
    labels, given = np.stack([gold > 0, gold], -1)[:, None], np.stack([scores] * 2, -1)[:, None]
    assert prompt_score(labels, given) == pytest.approx(
        (best + np.corrcoef(gold, scores)[0, 1]) / 2
    )
    labels[..., 1] = np.nan
    assert prompt_score(labels, given) == pytest.approx(best)


def test_skipping_rows_or_always_saying_no_does_not_pay():
    gold = np.array([[[1, np.nan]], [[1, np.nan]], [[0, np.nan]], [[0, np.nan]]])
    assert prompt_score(gold, np.where([[[1]], [[0]], [[1]], [[0]]], gold, np.nan)) == 0.5
    assert prompt_score(gold, gold * 0) == prompt_score(gold, gold * np.nan) == 0


def test_braces_in_a_text_or_a_template_stay_as_they_are():
    template = '{text} {"a": 1} {emotion}'
    assert flaw(template, ("text", "emotion")) is None
    assert (
        fill(template, text="{emotion} {0} \\1", emotion="joy") == '{emotion} {0} \\1 {"a": 1} joy'
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("- a {text}\n- b\n", r"prompt 2 of .* lacks \{text\}"),
        ("- a {text} {txet}\n", r"unknown placeholder \{txet\}"),
        ("- Text: {text}\n", "should be a list of prompts"),
        ("", "should be a list of prompts"),
        ("- 'a {text}\n", "not valid YAML"),
    ],
)
def test_a_bad_seed_file_names_its_fault(tmp_path, content, message):
    (tmp_path / "seeds.yaml").write_text(content)
    with pytest.raises(EmovoteError, match=message):
        read_seeds(tmp_path / "seeds.yaml", ("text",))
