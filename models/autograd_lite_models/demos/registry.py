"""The list of demos, and the report through which each one prints its results and saves its pictures."""

import difflib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from sklearn import datasets
from sklearn.base import is_classifier
from sklearn.model_selection import train_test_split

import autograd_lite as al
from autograd_lite.files import write_figure
from autograd_lite_models.plots import plot_loss_curves


class DemoReport:
    """Prints a demo's scores, and saves its pictures in `output_directory`."""

    def __init__(self, output_directory: Path) -> None:
        self.output_directory = output_directory
        self.saved_paths: list[Path] = []
        self.data: Any = None

    def load_split(self, name: str) -> list[Any]:
        """X_train, X_test, y_train and y_test of one of the real data sets that come with scikit-learn."""
        self.data = getattr(datasets, f"load_{name}")()
        X, y = self.data.data, self.data.target
        arrays = train_test_split(X, y, random_state=0, stratify=None if name == "diabetes" else y)
        title = name.replace("_", " ")
        print(f"Data: {title}, {X.shape[1]} features, {len(arrays[0])} rows to train on and {len(arrays[1])} to test")
        return list(arrays)

    def print_score(self, model: Any, X: Any, y: Any) -> None:
        print(f"Test {'accuracy' if is_classifier(model) else 'R^2'}: {model.score(X, y):.3f}")

    def save(self, name: str, picture: Any) -> None:
        """Write Matplotlib axes, a figure, or anything else that has `save(path)`."""
        path = self.output_directory / name
        if hasattr(figure := getattr(picture, "figure", picture), "savefig"):
            import matplotlib.pyplot as plt

            write_figure(path, figure, dpi=150)
            plt.close(figure)
        else:
            picture.save(path)
        self.saved_paths.append(path)
        print(f"Wrote {path}")

    def save_training_plots(self, model: Any, *data: Any) -> None:
        """Save the graph of the model's loss on a few rows, and its loss curve."""
        self.save("graph.svg", al.draw(model.loss_graph(*data)))
        self.save("loss.png", plot_loss_curves(model))


type DemoFunction = Callable[[DemoReport], None]


class Demo(NamedTuple):
    names: tuple[str, ...]
    run: DemoFunction


DEMOS: list[Demo] = []


def register_demo(*names: str) -> Callable[[DemoFunction], DemoFunction]:
    """Add a function to the demos, under its model's class name and any short names."""

    def register(run: DemoFunction) -> DemoFunction:
        DEMOS.append(Demo(names, run))
        return run

    return register


def list_demos() -> str:
    """A line for each demo.

    >>> from autograd_lite_models.demos import list_demos
    >>> list_demos().split()[:2]
    ['LinearRegression', '(linear)']
    """
    titles = [demo.names[0] + f" ({', '.join(demo.names[1:])})" * (len(demo.names) > 1) for demo in DEMOS]
    summaries = [(demo.run.__doc__ or "").partition("\n")[0] for demo in DEMOS]
    return "\n".join(f"{title:<{max(map(len, titles))}}  {text}" for title, text in zip(titles, summaries, strict=True))


def run_demo(name: str, output_directory: str | Path | None = None) -> list[Path]:
    """Train a model on real data, print its test score, and return the paths of the saved pictures.

    Case, hyphens and underscores in the name do not matter. `output_directory` defaults to MODEL_demo.
    """
    demos_by_name = {_normalize_name(alias): demo for demo in DEMOS for alias in demo.names}
    if (selected := demos_by_name.get(_normalize_name(name))) is None:
        aliases = {_normalize_name(alias): alias for demo in DEMOS for alias in demo.names}
        suggestions = [aliases[match] for match in difflib.get_close_matches(_normalize_name(name[:100]), aliases)]
        hint = f"Did you mean {' or '.join(suggestions)}? " if suggestions else ""
        raise ValueError(f"There is no demo called {name!r:.60}. {hint}`autograd-lite demo` lists them all.")
    output_directory = f"{selected.names[0]}_demo" if output_directory is None else output_directory
    report = DemoReport(Path(output_directory).expanduser())
    report.output_directory.mkdir(parents=True, exist_ok=True)
    print(f"Model: {selected.names[0]}")
    selected.run(report)
    return report.saved_paths


def _normalize_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
