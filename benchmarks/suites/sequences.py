"""Training steps of recurrent networks and of a transformer, measured as in networks.py.

Every gate of every step is a recorded op here. On the CPU, PyTorch also runs a loop of ops, except for a float32 LSTM,
which is one call of oneDNN.
"""

from functools import partial

from harness import Case
from suites.networks import Task, prepare_modules

VOCABULARY_SIZE, TOKEN_COUNT, WIDTH = 65, 32, 64


def make_last_state_layer(lib, kind, input_size, hidden_size):
    class LastState(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.recurrent = getattr(lib.nn, kind)(input_size, hidden_size, batch_first=True)

        def forward(self, x):
            return self.recurrent(x)[0][:, -1]

    return LastState()


def make_language_model(lib):
    class LanguageModel(lib.nn.Module):
        def __init__(self):
            super().__init__()
            self.positions = lib.nn.Parameter(lib.zeros(TOKEN_COUNT, WIDTH))
            self.embedding = lib.nn.Embedding(VOCABULARY_SIZE, WIDTH)
            block = lib.nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0.0, batch_first=True)
            self.blocks, self.head = lib.nn.TransformerEncoder(block, 2), lib.nn.Linear(WIDTH, VOCABULARY_SIZE)
            self.register_buffer("mask", lib.nn.Transformer.generate_square_subsequent_mask(TOKEN_COUNT))

        def forward(self, tokens):
            x = self.blocks(self.embedding(tokens) + self.positions, self.mask, is_causal=True)
            return self.head(x).flatten(0, 1)

    return LanguageModel()


class LanguageTask(Task):
    """Each token has a label."""

    def make_batches(self, rng):
        return [(x, rng.integers(self.classes, size=x.size)) for x, _ in super().make_batches(rng)]


def make_recurrent_case(kind, step_count, batch_size, dtype):
    task = Task([(make_last_state_layer, kind, 16, 32), ("Linear", 32, 4)], (batch_size, step_count, 16), 4, dtype)
    return make_case(f"{kind}, {step_count} steps of 32 units, batch {batch_size}, {dtype}", task)


def make_transformer_case(batch_size, dtype):
    task = LanguageTask([(make_language_model,)], (batch_size, TOKEN_COUNT), VOCABULARY_SIZE, dtype, VOCABULARY_SIZE)
    return make_case(f"Transformer, 2 blocks, {WIDTH} wide, {TOKEN_COUNT} tokens, batch {batch_size}, {dtype}", task)


def make_case(name, task):
    implementations = {
        "autograd_lite": partial(prepare_modules, "autograd_lite", task),
        "PyTorch, fused Adam": partial(prepare_modules, "torch", task, fused=True),
        "PyTorch, fused, one thread": partial(prepare_modules, "torch", task, threads=1, fused=True),
    }
    return Case(name, implementations, floor=1, target=2, tolerance=1e-3)


DTYPES = ["float32", "float64"]
CASES = [
    *[make_recurrent_case("LSTM", 20, batch_size, dtype) for batch_size in (8, 64) for dtype in DTYPES],
    make_recurrent_case("GRU", 20, 32, "float32"),
    *[make_recurrent_case("RNN", step_count, 32, "float32") for step_count in (20, 200)],
    *[make_transformer_case(batch_size, dtype) for batch_size in (4, 32) for dtype in DTYPES],
]
