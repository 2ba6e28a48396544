"""Word2vec: its loss against the formula, its sparse step against the dense one, and its neighbors on real text."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.special import log_expit
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import autograd_lite as al
from autograd_lite_models import LogisticRegression, Word2Vec, load_opticks, tokenize
from autograd_lite_models.text.corpus import Corpus, NoiseSampler
from autograd_lite_models.text.word2vec import EmbeddingTable, Examples, compute_negative_sampling_loss

PARAGRAPHS, BOOKS = load_opticks(return_X_y=True)


@pytest.mark.parametrize("sg", [0, 1])
def test_color_words_are_nearest_neighbors(sg):
    pipeline = make_pipeline(
        Word2Vec(32, sg=sg, epochs=5, random_state=0, verbose=False), LogisticRegression(alpha=0.01)
    )
    model = pickle.loads(pickle.dumps(pipeline.fit(PARAGRAPHS, BOOKS)))[0]
    colors = {"orange", "yellow", "green", "blue", "indigo", "violet", "purple"}
    assert len(colors & {word for word, _ in model.most_similar("Red", topn=5)}) >= 3
    assert model.similarity("salt", "acid") > model.similarity("salt", "angle") + 0.3
    assert pipeline.score(PARAGRAPHS, BOOKS) > 0.8


@pytest.mark.parametrize("skip_gram", [False, True])
def test_loss_matches_negative_sampling_formula(skip_gram):
    inputs, outputs = np.random.default_rng(0).normal(size=(2, 5, 3))
    examples = Examples(np.array([[0, 1, 4]]), np.array([[True, True, False]]), np.array([[2, 3, 2, 0]]))
    contexts = inputs[:2] if skip_gram else [inputs[:2].mean(0)]
    expected = np.mean([-log_expit(h @ outputs[2]) - log_expit(-outputs[[3, 0]] @ h).sum() for h in contexts])
    vectors = al.tensor(inputs[examples.context]), al.tensor(outputs[examples.candidates])
    assert compute_negative_sampling_loss(*vectors, examples, skip_gram).item() == pytest.approx(expected)


def test_step_sums_repeated_words_and_updates_no_other_row():
    table = EmbeddingTable(np.zeros((4, 2)))
    (table.look_up(np.array([[3, 1, 3]])) * np.array([[1, 0], [-1, -1], [2, 3]])).sum().backward()
    table.step(0.5)
    np.testing.assert_allclose(table.vectors, [[0, 0], [0.5, 0.5], [0, 0], [-0.5, -0.5]])


def test_step_memory_is_independent_of_vocabulary_size():
    table, noise = EmbeddingTable(np.zeros((200_000, 8), np.float32)), NoiseSampler(np.ones(200_000))
    tracemalloc.start()
    table.look_up(noise.sample(32, 6)).sum().backward()
    table.step(0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150_000


def test_a_window_stays_inside_its_document():
    corpus = Corpus([["a", "b"], ["c", "?", "d", "e"]], {word: index for index, word in enumerate("abcde")})
    words, mask = corpus.get_windows(np.arange(5), 2, 2)
    assert [row[keep].tolist() for row, keep in zip(words, mask, strict=True)] == [[1], [0], [3, 4], [2, 4], [2, 3]]


def test_negative_samples_follow_the_three_quarter_power():
    assert np.bincount(NoiseSampler(np.array([81, 16, 1])).sample(72_000)) / 2000 == pytest.approx([27, 8, 1], rel=0.1)


def test_analogies_and_document_vectors_use_the_input_embeddings():
    model = Word2Vec(2, min_count=1, epochs=1).fit([["king", "man", "woman", "queen", "pear"]])
    model.module_["input"].weight.data = np.array([[1.0, 1], [0, 1], [0, -1], [1, -1], [-1, 0]])
    assert model.most_similar(["king", "woman"], ["man"], topn=1)[0][0] == "queen"
    assert model.transform(["King, queen, KING and queen", "unknown", ""]).tolist() == [[1, 0], [0, 0], [0, 0]]
    assert "pear" in model
    assert "plum" not in model
    with pytest.raises(KeyError, match="'plum' has no vector"):
        model.most_similar("plum")


def test_tokenize_normalizes_unicode():
    assert tokenize("\ufeffCafe\u0301\u00a0ﬁne\r\nDON’T") == tokenize("café fine don't") == ["café", "fine", "don't"]
    assert tokenize("नमस्ते दुनिया") == ["नमस्ते", "दुनिया"]


@pytest.mark.parametrize(
    ("text", "message"),
    [(["a b"], "Lower min_count"), (["a", "b"] * 5, "list of sentences"), (["a b", np.nan], "Document 1 is nan")],
)
def test_word2vec_rejects_unusable_text(text, message):
    with pytest.raises(ValueError, match=message):
        Word2Vec().fit(text)
    with pytest.raises(NotFittedError):
        Word2Vec().most_similar("a")
