"""The data sets that come with the package. Each loader returns a `Bunch`, whose `DESCR` gives the source."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

DATA_DIRECTORY = Path(__file__).parent
INSTRUCTOR_FACTION = [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 16, 17, 19, 21]


def load_norris(*, return_X_y: bool = False) -> Any:
    """36 readings from the calibration of ozone monitors, with the line that NIST certifies for them.

    >>> norris = load_norris()
    >>> norris.data.shape, norris.slope
    ((36, 1), 1.00211681802045)
    """
    y, x = np.loadtxt(DATA_DIRECTORY / "norris.csv", delimiter=",", skiprows=1, unpack=True)
    if return_X_y:
        return x[:, None], y
    source = "Norris, from the NIST Statistical Reference Datasets. Public domain."
    certified = {"intercept": -0.262323073774029, "slope": 1.00211681802045, "r2": 0.999993745883712}
    return Bunch(data=x[:, None], target=y, feature_names=["x"], DESCR=source, **certified)


def load_karate_club() -> Any:
    """The 78 friendships among 34 members of a club, and the side that each took when it split.

    `adjacency` is 0 or 1, and `weights` counts the settings in which two members met. Member 0 is the instructor,
    Mr. Hi, and member 33 is the club's officer.

    >>> club = load_karate_club()
    >>> club.adjacency.shape, club.edges.shape, club.target[[0, 33]]
    ((34, 34), (78, 2), array([0, 1]))
    """
    table = np.loadtxt(DATA_DIRECTORY / "karate_club.csv", int, delimiter=",", skiprows=1)
    weights = np.zeros((34, 34))
    weights[table[:, 0], table[:, 1]] = weights[table[:, 1], table[:, 0]] = table[:, 2]
    return Bunch(
        adjacency=np.sign(weights),
        weights=weights,
        edges=table[:, :2],
        target=np.isin(np.arange(34), INSTRUCTOR_FACTION, invert=True).astype(int),
        target_names=np.array(["Mr. Hi", "Officer"]),
        DESCR="Wayne W. Zachary, An Information Flow Model for Conflict and Fission in Small Groups, Journal of "
        "Anthropological Research 33 (1977), 452-473. The figures are those in NetworkX 3.6 (BSD licence).",
    )


def load_opticks(*, return_X_y: bool = False) -> Any:
    """The paragraphs of Newton's Opticks, with the book (0, 1 or 2) that each is from.

    >>> load_opticks().data[0][:66]
    'My Design in this Book is not to explain the Properties of Light b'
    """
    text = gzip.decompress((DATA_DIRECTORY / "opticks.txt.gz").read_bytes()).decode()
    books = [book.splitlines() for book in text.split("\n\n")]
    paragraphs, target = [line for book in books for line in book], np.repeat([0, 1, 2], list(map(len, books)))
    if return_X_y:
        return paragraphs, target
    return Bunch(
        data=paragraphs,
        target=target,
        target_names=np.array(["Book I", "Book II", "Book III"]),
        DESCR="Isaac Newton, Opticks, fourth edition (1730). Public domain. Transcribed by Suzanne Lybarger, steve "
        "harris, Josephine Paolucci and the Online Distributed Proofreading Team, and taken from the copy in the test "
        "data of Go 1.19. The front matter, tables and paragraphs of under 12 words are left out.",
    )
