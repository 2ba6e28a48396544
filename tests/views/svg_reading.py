"""Reading a picture's SVG as a viewer would see it."""

import re
from xml.etree import ElementTree

import numpy as np

from autograd_lite.views.page.level_pictures import LevelPictures

SVG = "{http://www.w3.org/2000/svg}"


def parse_svg(picture):
    return ElementTree.fromstring(picture.svg)


def list_texts(element):
    """Return each line of text in an element or a picture."""
    element = parse_svg(element) if hasattr(element, "svg") else element
    return [line.text.replace("\xa0", " ") for line in element.iter(f"{SVG}text")]


def join_texts(element):
    return " ".join(list_texts(element))


def find_groups(picture, *css_classes):
    groups = parse_svg(picture).iter(f"{SVG}g")
    return [group for group in groups if set(css_classes) <= set(group.get("class", "").split())]


def read_nodes(picture):
    """Return the lines of each node, by its title. Duplicates are omitted."""
    nodes = [list_texts(node) for node in find_groups(picture, "diagram-node") if "again" not in node.get("id")]
    return {lines[0]: lines[1:] for lines in nodes}


def read_edge_labels(picture):
    return [list_texts(label) for label in find_groups(picture, "edge-label")]


def get_bounds(node):
    """Return the left, top, right and bottom of a node."""
    outlines = " ".join(shape.get("points") or shape.get("d") or "" for shape in node.iter())
    points = np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", outlines), float)
    return (*points.min(0), *points.max(0))


def get_size(picture):
    return tuple(map(float, parse_svg(picture).get("viewBox").split()[2:]))


def parse_last_number(text):
    return float(text.replace("−", "-").split()[-1])


def draw_steppable(steps, view="auto"):
    """Return the picture of the top level of the page."""
    return LevelPictures(steps, view).pictures[0]
