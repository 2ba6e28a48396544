"""Word vectors, learned by distinguishing the true word in a context from randomly sampled words."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

import autograd_lite as al
from autograd_lite import nn
from autograd_lite_models.estimator import Estimator
from autograd_lite_models.text.corpus import Corpus, NoiseSampler, tokenize, tokenize_documents
from autograd_lite_models.training import guard_fit, make_batch_indices, train, use_random_state
from autograd_lite_models.utils.arrays import Array
from autograd_lite_models.utils.validation import check_choice, check_number, store_parameters


class Examples(NamedTuple):
    """One row for each position in the text."""

    context: Array  # the words around the position
    context_mask: Array  # which of them are in the window
    candidates: Array  # the word at the position, then the negative samples


def compute_negative_sampling_loss(
    context: al.Tensor, candidates: al.Tensor, examples: Examples, skip_gram: bool
) -> al.Tensor:
    """Logistic regression on dot products: the first candidate should score high, and the negative samples low.

    Skip-gram scores each context word against the candidates. CBOW scores their mean.
    """
    context_mask = examples.context_mask.astype(context.dtype)[:, :, None]
    if not skip_gram:
        mean_weights = context_mask.mT / context_mask.sum(1, keepdims=True).clip(1)
        context, context_mask = (mean_weights @ context).named("mean"), context_mask.max(1, keepdims=True)
    scores = (context @ candidates.mT).named("z")
    targets = np.zeros(scores.shape, scores.dtype)
    targets[..., 0] = 1
    is_valid = examples.candidates != examples.candidates[:, :1]  # a negative sample may equal the true word
    is_valid[:, 0] = True
    weights = al.tensor(context_mask * is_valid[:, None] / context_mask.sum().clip(1), name="weights")
    y = al.tensor(targets, name="y")
    return nn.functional.binary_cross_entropy_with_logits(scores, y, weights, reduction="sum").named("loss")


class EmbeddingTable:
    """Word vectors that are updated in place, one batch's rows at a time, by Adagrad.

    With the full table as the leaf, every step would make a gradient as large as the vocabulary. So the leaf is
    a copy of just the rows in use.
    """

    def __init__(self, vectors: Array) -> None:
        self.vectors, self.square_sums = vectors, np.full(len(vectors), 1e-12, vectors.dtype)

    def look_up(self, words: Array) -> al.Tensor:
        self.words, self.leaf = words.ravel(), al.variable(self.vectors.take(words, 0))
        return self.leaf

    def step(self, learning_rate: float) -> None:
        order = self.words.argsort()
        starts = np.flatnonzero(np.diff(self.words[order], prepend=-1))
        rows = self.words[order[starts]]
        summation = sparse.csr_array((np.ones(len(order), self.vectors.dtype), order, np.append(starts, len(order))))
        gradient = summation @ self.leaf.grad.numpy().reshape(len(order), -1)  # sums over each word's occurrences
        self.square_sums[rows] += np.einsum("ij,ij->i", gradient, gradient) / gradient.shape[1]
        self.vectors[rows] -= (learning_rate / np.sqrt(self.square_sums[rows]))[:, None] * gradient

    def to_module(self, name: str) -> nn.Embedding:
        layer = nn.Embedding(1, self.vectors.shape[1])  # one row, because the random initial table is discarded
        layer.num_embeddings, layer.weight = len(self.vectors), nn.Parameter(self.vectors).named(f"{name} vectors")
        return layer


class TableOptimizer:
    """What the training loop needs of an optimizer, for embedding tables."""

    def __init__(self, *tables: EmbeddingTable, lr: float) -> None:
        self.tables, self.param_groups = tables, [{"lr": lr}]

    def zero_grad(self) -> None:
        """Each batch has new leaves, so there is nothing to reset."""

    def step(self) -> None:
        for table in self.tables:
            table.step(float(self.param_groups[0]["lr"]))


class Word2Vec(TransformerMixin, Estimator):
    """Skip-gram (`sg=1`) or CBOW (`sg=0`) with negative sampling. X is a list of strings, or of lists of words.

    Words rarer than `min_count` are ignored, and those more common than `sample` are often skipped. With
    `epochs="auto"` a short text is read many times and a long one five times.

    >>> text = [f"the {pet} eats food" for pet in ("cat", "dog")] + [f"we drive a {car}" for car in ("van", "bus")]
    >>> model = Word2Vec(8, min_count=1, random_state=0).fit(text)
    >>> model.most_similar("cat", topn=1)[0][0], model.transform(["a dog", "a bus"]).shape
    ('dog', (2, 8))
    """

    def __init__(
        self, vector_size: int = 64, *, window: int = 5, min_count: int = 5, sg: int = 1, negative: int = 5,
        sample: float = 1e-3, epochs: int | str = "auto", learning_rate: float = 0.1, batch_size: int = 256,
        random_state: Any = None, verbose: bool | None = None,
    ) -> None:  # fmt: skip
        store_parameters(self, locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn a vector for each word of the documents. `y` is ignored."""
        for name in "vector_size", "window", "min_count", "negative", "batch_size":
            check_number(name, getattr(self, name), 1, integer=True)
        check_choice("sg", self.sg, (0, 1))
        check_number("sample", self.sample, 0, 1)
        check_number("learning_rate", self.learning_rate, 0, exclusive=True)
        documents = tokenize_documents(X)
        all_counts = Counter(word for document in documents for word in document)
        counts = {word: count for word, count in all_counts.most_common() if count >= self.min_count}
        if len(counts) < 2:
            raise ValueError(
                f"Word2Vec needs 2 or more different words that occur min_count={self.min_count} times, but found "
                f"{len(counts)}. Lower min_count, or pass more text."
            )
        vocabulary = {word: index for index, word in enumerate(counts)}
        corpus = _make_corpus(documents, vocabulary)
        epochs = int(np.clip(1e6 / len(corpus.words), 5, 100)) if self.epochs == "auto" else self.epochs
        check_number("epochs", epochs, 1, integer=True)

        with guard_fit(self, epochs) as history:
            self.vocabulary_, self.words_, self.counts_ = vocabulary, list(counts), np.array(list(counts.values()))
            shape, noise = (len(counts), self.vector_size), NoiseSampler(self.counts_)
            inputs = EmbeddingTable((al.rand(shape, dtype=al.float32).numpy() - 0.5) / self.vector_size)
            outputs = EmbeddingTable(np.zeros(shape, np.float32))
            ratio = max(self.sample * len(corpus.words), 20) / self.counts_  # so a short text is not subsampled
            keep_probabilities = np.sqrt(ratio) + ratio if self.sample else np.ones(len(counts))

            def iterate_losses() -> Iterator[tuple[al.Tensor, float]]:
                subsampled = corpus.subsample(keep_probabilities)
                for positions in make_batch_indices(len(subsampled.words), self.batch_size):
                    radius = al.randint(1, self.window + 1, (len(positions), 1)).numpy()  # so near words count more
                    examples = self._make_examples(subsampled, positions, radius, noise)
                    context, candidates = inputs.look_up(examples.context), outputs.look_up(examples.candidates)
                    loss = compute_negative_sampling_loss(context, candidates, examples, bool(self.sg))
                    yield loss, len(positions) / len(subsampled.words)

            optimizer = TableOptimizer(inputs, outputs, lr=self.learning_rate)
            train(iterate_losses, optimizer, history, untrained=lambda: (1 + self.negative) * np.log(2))
            self.module_ = nn.ModuleDict({"input": inputs.to_module("input"), "output": outputs.to_module("output")})
            self.module_.eval()
            history.store_on(self)
        return self

    def _make_examples(self, corpus: Corpus, positions: Array, radius: Array | int, noise: NoiseSampler) -> Examples:
        candidates = np.column_stack([corpus.words[positions], noise.sample(len(positions), self.negative)])
        return Examples(*corpus.get_windows(positions, self.window, radius), candidates)

    @al.enable_grad()
    def loss_graph(self, X: Any, y: Any = None) -> al.Tensor:
        """The loss on a short text and a fixed draw of negative samples, ready for `al.draw` and `al.trace`."""
        check_is_fitted(self)
        corpus = _make_corpus(tokenize_documents(X), self.vocabulary_)
        positions = np.arange(len(corpus.words))
        with use_random_state(0):
            examples = self._make_examples(corpus, positions, self.window, NoiseSampler(self.counts_))
        context = self.module_["input"](al.tensor(examples.context)).named("context")
        candidates = self.module_["output"](al.tensor(examples.candidates)).named("candidates")
        return compute_negative_sampling_loss(context, candidates, examples, bool(self.sg))

    @property
    def vectors_(self) -> Array:
        """A row for each of `words_`."""
        return self.module_["input"].weight.numpy()  # type: ignore[no-any-return]

    def __contains__(self, word: str) -> bool:
        return self._find_index(word) is not None

    def __getitem__(self, word: str) -> Array:
        """A word's vector."""
        (index,) = self._get_indices([word])
        return np.array(self.vectors_[index])

    def _find_index(self, word: str) -> int | None:
        check_is_fitted(self)
        return self.vocabulary_.get(word, self.vocabulary_.get(" ".join(tokenize(str(word)))))

    def _get_indices(self, words: str | Iterable[str]) -> list[int]:
        indices = []
        for word in [words] if isinstance(words, str) else words:
            if (index := self._find_index(word)) is None:
                raise KeyError(f"{word!r} has no vector: it occurs fewer than min_count={self.min_count} times.")
            indices.append(index)
        return indices

    def similarity(self, first: str, second: str) -> float:
        """The cosine of the angle between two words' vectors."""
        return float(normalize([self[first], self[second]]).prod(0).sum())

    def most_similar(
        self, positive: str | Iterable[str], negative: str | Iterable[str] = (), topn: int = 10
    ) -> list[tuple[str, float]]:
        """The words nearest by cosine to the sum of the `positive` words minus the `negative` ones."""
        check_number("topn", topn, 1, integer=True)
        if isinstance(negative, int):
            raise TypeError(f"The second argument is the words to subtract. Write topn={negative}.")
        added, subtracted = self._get_indices(positive), self._get_indices(negative)
        directions = normalize(self.vectors_)
        cosines = directions @ normalize([directions[added].sum(0) - directions[subtracted].sum(0)])[0]
        nearest = np.argsort(-cosines)
        nearest = nearest[~np.isin(nearest, added + subtracted)]
        return [(self.words_[index], float(cosines[index])) for index in nearest[:topn]]

    def transform(self, X: Any) -> Array:
        """A vector for each document: the mean of its known words' vectors, or zeros if it has none."""
        check_is_fitted(self)
        corpus = Corpus(tokenize_documents(X), self.vocabulary_)
        weights, shape = 1 / corpus.lengths[corpus.documents], (len(corpus.lengths), len(self.words_))
        return np.asarray(sparse.csr_array((weights, (corpus.documents, corpus.words)), shape) @ self.vectors_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _make_corpus(documents: list[list[str]], vocabulary: dict[str, int]) -> Corpus:
    corpus = Corpus(documents, vocabulary)
    if corpus.lengths.max(initial=0) < 2:
        raise ValueError("No document has two known words. Pass a list of sentences, not a list of single words.")
    return corpus
