"""Text as word2vec needs it: word indices, context windows, and negative samples."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import autograd_lite as al
from autograd_lite_models.utils.arrays import Array

# Letters and digits of any script with their accents and vowel signs, and an apostrophe inside a word
_WORD = re.compile(r"[^\W_](?:[^\W_]|[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0981-\u0df3]|'(?=[^\W_]))*")


def tokenize(text: str) -> list[str]:
    """The words of a text, in lower case.

    >>> tokenize("It’s light, _not_ Light's colour!")
    ["it's", 'light', 'not', "light's", 'colour']
    """
    return _WORD.findall(unicodedata.normalize("NFKC", text).replace("’", "'").lower())


def tokenize_documents(documents: Any) -> list[list[str]]:
    """Each document as a list of words. A document is a string, or already such a list. One string is one document."""
    if getattr(documents, "columns", None) is not None:
        raise ValueError("X is a DataFrame. Pass the one column that contains the text, such as X['text'].")
    tokenized = []
    for index, document in enumerate([documents] if isinstance(documents, str) else documents):
        if isinstance(document, bytes) or not isinstance(document, Iterable):
            raise ValueError(f"Document {index} is {document!r:.40}, but it must be a string or a list of words.")
        tokenized.append(tokenize(document) if isinstance(document, str) else list(document))
    return tokenized


class Corpus:
    """The vocabulary indices of the words of some documents, concatenated, and the document index of each."""

    def __init__(self, documents: list[list[str]], vocabulary: Mapping[str, int]) -> None:
        word_indices = [[vocabulary[word] for word in document if word in vocabulary] for document in documents]
        self.lengths = np.array(list(map(len, word_indices)), np.intp)
        self.words = np.fromiter((word for document in word_indices for word in document), np.intp)
        self.documents = np.repeat(np.arange(len(word_indices)), self.lengths)

    def subsample(self, keep_probabilities: Array) -> Corpus:
        """A copy that keeps each word with its probability in `keep_probabilities`."""
        copy, is_kept = Corpus([], {}), al.rand(len(self.words)).numpy() < keep_probabilities[self.words]
        copy.words, copy.documents = self.words[is_kept], self.documents[is_kept]
        return copy

    def get_windows(self, positions: Array, window: int, radius: Array | int) -> tuple[Array, Array]:
        """The words within `window` of each position, and a mask of those in its document and within `radius`."""
        offsets = np.delete(np.arange(-window, window + 1), window)
        targets = positions[:, None] + offsets
        clipped = targets.clip(0, len(self.words) - 1)
        is_inside = (clipped == targets) & (self.documents[clipped] == self.documents[positions, None])
        return self.words[clipped], is_inside & (np.abs(offsets) <= radius)


class NoiseSampler:
    """Samples words in proportion to their counts to the power ¾, in constant time per word."""

    def __init__(self, counts: Array) -> None:
        probabilities = counts**0.75 / np.sum(counts**0.75)
        repeats = np.ceil(probabilities * max(10 * len(counts), 10_000)).astype(int)
        self.table = np.repeat(np.arange(len(counts), dtype=np.int32), repeats)

    def sample(self, *shape: int) -> Array:
        return np.asarray(self.table[al.randint(len(self.table), shape).numpy()])
