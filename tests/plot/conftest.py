import io
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.figure import Figure


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


@pytest.fixture
def shown():
    """The pieces of text that a figure really draws, read back from SVG."""

    def texts(ax):
        picture = io.StringIO()
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(picture, format="svg")
        elements = ElementTree.fromstring(picture.getvalue()).findall(".//{*}text")
        return [(element.text or "").strip() for element in elements]

    return texts
