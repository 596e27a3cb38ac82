import pytest

from tests.support.report_page import reading


@pytest.fixture(scope="module")
def page():
    with reading() as running:
        yield running
