"""The graph estimators, fit plus score, beside the same networks and training loops written in PyTorch.

Both use float64, Adam and the same number of epochs. PyTorch uses its sparse matrices and fused Adam. They
start from different random weights, so what must agree is the score, roughly.
"""

import warnings
from functools import partial
from itertools import pairwise

import numpy as np
from harness import Case

EPOCHS = 30
BATCH = 32


def make_communities(n_nodes, rng):
    """Four groups of nodes whose links mostly stay within the group, and noisy features that hint at it."""
    from scipy import sparse

    y = np.arange(n_nodes) % 4
    source, target = rng.integers(n_nodes, size=(2, 4 * n_nodes))
    target = np.where(rng.random(len(target)) < 0.9, target - y[target] + y[source], target)
    links = sparse.csr_array((np.ones(len(source)), (source, target)), (n_nodes, n_nodes))
    return rng.normal(size=(n_nodes, 32)) + rng.normal(size=(4, 32))[y] / 2, y, (links + links.T).sign()


def make_molecules(n_graphs, rng):
    """Small random graphs, of which every other has more links."""
    y, graphs = np.arange(n_graphs) % 2, []
    for label, size in zip(y, rng.integers(10, 30, n_graphs), strict=True):
        upper = np.triu(rng.random((size, size)) < (2 + 3 * label) / size, 1)
        graphs.append((np.column_stack([np.ones(size), rng.random((size, 7))]), (upper | upper.T) * 1.0))
    return graphs, y


def make_test_pairs(adjacency, rng):
    links = np.column_stack(adjacency.nonzero())
    return np.vstack([links, rng.integers(adjacency.shape[0], size=links.shape)]), np.repeat([1, 0], len(links))


def make_estimator(name):
    import autograd_lite_models

    return getattr(autograd_lite_models, name)(max_iter=EPOCHS, tol=None, random_state=0, verbose=False)


class TorchHelpers:
    """The parts that the three PyTorch implementations share."""

    def __init__(self):
        import torch

        warnings.filterwarnings("ignore", "Sparse")
        torch.set_default_dtype(torch.float64)
        torch.manual_seed(0)
        self.lib, self.nn, self.F = torch, torch.nn, torch.nn.functional

    def make_sparse_matrix(self, adjacency, mean):
        A = (adjacency / adjacency.sum(1).clip(1)[:, None] if mean else adjacency).tocsr()
        return self.lib.sparse_csr_tensor(A.indptr, A.indices, A.data, A.shape, check_invariants=False)

    def make_layers(self, *widths):
        nn = self.nn
        return nn.ModuleList(nn.ModuleList([nn.Linear(*pair), nn.Linear(*pair, False)]) for pair in pairwise(widths))

    def forward(self, layers, h, A, dropout):
        for depth, (root_layer, neighbor_layer) in enumerate(layers):
            h = self.F.dropout(h.relu(), dropout) if depth else h
            h = root_layer(h) + (
                neighbor_layer(A @ h) if root_layer.in_features <= root_layer.out_features else A @ neighbor_layer(h)
            )
        return h

    def train(self, module, losses, weight_decay):
        optimizer = self.lib.optim.Adam(module.parameters(), 0.01, weight_decay=weight_decay, fused=True)
        for _ in range(EPOCHS):
            for loss in losses():
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()


def prepare_node_classifier(size, rng):
    X, y, adjacency = make_communities(size, rng)
    model, known = make_estimator("GNNNodeClassifier"), np.where(np.arange(size) < size // 5, y, -1)
    return lambda: model.fit(X, known, adjacency).score(None, y)


def prepare_torch_node_classifier(size, rng):
    torch, (X, y, adjacency), known = TorchHelpers(), make_communities(size, rng), slice(size // 5)

    def workload():
        x, labels = torch.lib.tensor((X - X.mean(0)) / X.std(0)), torch.lib.tensor(y)
        scores = partial(
            torch.forward, layers := torch.make_layers(32, 32, 4), x, torch.make_sparse_matrix(adjacency, mean=True)
        )
        torch.train(layers, lambda: [torch.F.cross_entropy(scores(0.5)[known], labels[known])], 5e-4)
        return np.mean(scores(0).argmax(1).numpy() == y)

    return workload


def prepare_link_predictor(size, rng):
    X, _, adjacency = make_communities(size, rng)
    model, test = make_estimator("GNNLinkPredictor"), make_test_pairs(adjacency, rng)
    return lambda: model.fit(X, adjacency).score(*test)


def prepare_torch_link_predictor(size, rng):
    """It draws its other pairs without checking that they have no link, which ours does check."""
    from sklearn.metrics import roc_auc_score

    torch, (X, _, adjacency) = TorchHelpers(), make_communities(size, rng)
    pairs, is_link = make_test_pairs(adjacency, rng)

    def workload():
        x, ends = torch.lib.tensor((X - X.mean(0)) / X.std(0)), np.array(adjacency.nonzero())
        vectors = partial(
            torch.forward, layers := torch.make_layers(32, 32, 32), x, torch.make_sparse_matrix(adjacency, mean=True)
        )
        links = torch.lib.tensor(ends[:, ends[0] < ends[1]])
        labels = torch.lib.tensor([1.0, 0.0]).repeat_interleave(links.shape[1])

        def losses():
            h, (i, j) = vectors(0.5), torch.lib.hstack([links, torch.lib.randint(size, links.shape)])
            scores = (h.index_select(0, i) * h.index_select(0, j)).sum(1)
            yield torch.F.binary_cross_entropy_with_logits(scores, labels)

        torch.train(layers, losses, 1e-4)
        return roc_auc_score(is_link, vectors(0).detach().numpy()[pairs].prod(1).sum(1))

    return workload


def prepare_graph_classifier(size, rng):
    model, data = make_estimator("GNNGraphClassifier"), make_molecules(size, rng)
    return lambda: model.fit(*data).score(*data)


def prepare_torch_graph_classifier(size, rng):
    """A batch is its graphs' lists of edges joined end to end."""
    torch, (graphs, y) = TorchHelpers(), make_molecules(size, rng)

    def workload():
        lib, edges = torch.lib, [np.array(adjacency.nonzero()) for _, adjacency in graphs]
        layers, head = module = torch.nn.ModuleList([torch.make_layers(8, 32, 32), torch.nn.Linear(32, 2)])

        def scores(graph_indices):
            x, sizes = (
                np.concatenate([graphs[g][0] for g in graph_indices]),
                np.array([len(graphs[g][0]) for g in graph_indices]),
            )
            rows, columns = np.hstack(
                [edges[g] + n for g, n in zip(graph_indices, sizes.cumsum() - sizes, strict=True)]
            )
            starts = rows.searchsorted(np.arange(len(x) + 1))
            A = lib.sparse_csr_tensor(starts, columns, np.ones(len(rows)), (len(x),) * 2, check_invariants=False)
            h, graph_of_node = torch.forward(layers, lib.tensor(x), A, 0).relu(), np.arange(len(sizes)).repeat(sizes)
            return head(
                lib.zeros(len(sizes), 32).index_add(0, lib.tensor(graph_of_node), h) / lib.tensor(sizes[:, None])
            )

        def losses():
            for graph_indices in lib.randperm(size).numpy().reshape(-1, BATCH):
                yield torch.F.cross_entropy(scores(graph_indices), lib.tensor(y[graph_indices]))

        torch.train(module, losses, 0)
        return np.mean(scores(range(size)).argmax(1).numpy() == y)

    return workload


def make_case(name, size, unit, prepare, prepare_torch):
    implementations = {"autograd_lite": partial(prepare, size), "PyTorch, fused Adam": partial(prepare_torch, size)}
    return Case(f"{name}, {size:,} {unit}", implementations, floor=1, target=2, tolerance=0.1)


CASES = [
    make_case("GNNNodeClassifier", 300, "nodes", prepare_node_classifier, prepare_torch_node_classifier),
    make_case("GNNNodeClassifier", 3_000, "nodes", prepare_node_classifier, prepare_torch_node_classifier),
    make_case("GNNLinkPredictor", 300, "nodes", prepare_link_predictor, prepare_torch_link_predictor),
    make_case("GNNGraphClassifier", 3 * BATCH, "graphs", prepare_graph_classifier, prepare_torch_graph_classifier),
]
