"""Small programs in the styles of introductory courses. With one seed, each gives PyTorch's numbers in float64."""

import itertools
import math

import pytest

from tests.torch_replacement.seeded_runs import assert_same_numbers

TEXT = "the gradient of a sum is the sum of the gradients"
ALPHABET = sorted(set(TEXT))
TOKENS = [ALPHABET.index(character) for character in TEXT]


def train_model(model, compute_loss, optimizer):
    losses = []
    for _ in range(3):
        optimizer.zero_grad(set_to_none=True)
        (loss := compute_loss()).backward()
        optimizer.step()
        losses.append(loss.item())
    return losses, list(model.parameters())


def sample_from_bigram_counts(torch):
    counts = torch.ones((len(ALPHABET),) * 2, dtype=torch.int32)
    for first, second in itertools.pairwise(TOKENS):
        counts[first, second] += 1
    probabilities = counts.double()
    probabilities /= probabilities.sum(1, keepdims=True)
    generator, tokens = torch.Generator().manual_seed(3), [0]
    for _ in range(30):
        tokens.append(torch.multinomial(probabilities[tokens[-1]], 1, replacement=True, generator=generator).item())
    return tokens


def train_embedding_network_by_hand(torch):
    generator = torch.Generator().manual_seed(5)
    contexts, targets = torch.tensor([TOKENS[i : i + 2] for i in range(len(TOKENS) - 2)]), torch.tensor(TOKENS[2:])
    parameters = [torch.randn(shape, generator=generator) for shape in [(len(ALPHABET), 3), (6, 8), (8, len(ALPHABET))]]
    table, first, second = (parameter.requires_grad_() for parameter in parameters)
    for _ in range(3):
        rows = torch.randint(0, len(targets), (16,), generator=generator)
        sums = table[contexts[rows]].view(-1, 6) @ first
        hidden = torch.tanh((sums - sums.mean(0, keepdim=True)) / sums.std(0, keepdim=True))
        hidden.retain_grad()
        torch.nn.functional.cross_entropy(hidden @ second, targets[rows]).backward()
        for parameter in parameters:
            parameter.data += -0.1 * parameter.grad
            parameter.grad = None
    return parameters, tuple(torch.histogram(hidden.grad, bins=7, density=True))


def train_masked_attention_head(torch):
    nn = torch.nn

    class Head(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed, self.project = nn.Embedding(len(ALPHABET), 4), nn.Linear(4, 12, bias=False)
            self.dropout, self.norm, self.read = nn.Dropout(0.2), nn.LayerNorm(4), nn.Linear(4, len(ALPHABET))
            self.register_buffer("allowed", torch.ones(5, 5).tril())

        def forward(self, tokens):
            q, k, v = self.project(self.embed(tokens)).split(4, dim=2)
            scores = (q @ k.transpose(-2, -1) / math.sqrt(4)).masked_fill(self.allowed == 0, float("-inf"))
            return self.read(self.norm(self.dropout(scores.softmax(-1)) @ v))

    def compute_loss():
        batch = torch.stack([text[start : start + 6] for start in torch.randint(len(text) - 6, (3,))])
        return nn.functional.cross_entropy(model(batch[:, :5]).flatten(0, 1), batch[:, 1:].reshape(-1))

    model, text = Head(), torch.tensor(TOKENS)
    return train_model(model, compute_loss, torch.optim.AdamW(model.parameters(), lr=0.01))


def train_lazy_convolutional_network(torch):
    nn, data = torch.nn, torch.utils.data
    layers = nn.LazyConv2d(3, 3, padding=1), nn.LazyBatchNorm2d(), nn.ReLU(), nn.Flatten(), nn.LazyLinear(2)
    model = nn.Sequential(*layers)
    dataset = data.TensorDataset(torch.rand(12, 1, 4, 4), torch.arange(12) % 2)
    batches = iter(data.DataLoader(dataset, batch_size=4, shuffle=True))

    def compute_loss():
        images, labels = next(batches)
        return nn.functional.cross_entropy(model(images), labels)

    return train_model(model, compute_loss, torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9))


def train_recurrent_tagger(torch):
    nn = torch.nn
    model = nn.ModuleList([nn.Embedding(len(ALPHABET), 3), nn.LSTM(3, 4, 2, dropout=0.3), nn.Linear(4, 2)])
    tokens = torch.tensor(TOKENS[:7], dtype=torch.long)

    def compute_loss():
        states, _ = model[1](model[0](tokens).view(len(tokens), 1, -1))
        return nn.NLLLoss()(nn.functional.log_softmax(model[2](states.view(len(tokens), -1)), dim=1), tokens % 2)

    return train_model(model, compute_loss, torch.optim.Adam(model.parameters(), lr=0.01))


def mask_scores_through_a_view(torch):
    scores = torch.randn(2, 2, 4, requires_grad=True)
    masked = scores * 1
    rows = masked.view(-1, 4)
    rows[torch.arange(4)[None, :] >= torch.tensor([2, 3]).repeat_interleave(2)[:, None]] = -1e6
    masked[0][1] = 0
    weights = masked.softmax(-1)
    torch.bmm(weights, torch.rand(2, 4, 3)).square().sum().backward()
    return weights, scores.grad


@pytest.mark.parametrize(
    "run_program",
    [
        sample_from_bigram_counts, train_embedding_network_by_hand, train_masked_attention_head,
        train_lazy_convolutional_network, train_recurrent_tagger, mask_scores_through_a_view,
    ],
)  # fmt: skip
def test_program_gives_pytorch_numbers(torch, run_program):
    assert_same_numbers(torch, run_program, "float64", tolerance=1e-10)
