import pytest

from . import databases


@pytest.fixture(scope="module", params=databases.NAMES)
def database(request):
    with databases.opened(request.param) as opened:
        yield opened
