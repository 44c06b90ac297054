import matplotlib
import pytest

from rpartpy import datasets

matplotlib.use("Agg")


@pytest.fixture
def iris():
    return datasets.load("iris")


@pytest.fixture
def lowbwt():
    return datasets.load("lowbwt")


@pytest.fixture
def stagec():
    return datasets.load("stagec")


@pytest.fixture
def cars():
    return datasets.load("cu.summary")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
