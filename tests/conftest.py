import resource
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture
def state(tmp_path):
    """A directory for an engine."""
    return tmp_path / "state"


@pytest.fixture
def folder(tmp_path):
    """An empty directory for input files."""
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


@pytest.fixture
def shared():
    """The reference material that may lie beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the reference material is not beside the checkout")
    return SHARED


@pytest.fixture
def few_file_handles():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    from listening import Certificates

    return Certificates(tmp_path_factory.mktemp("certificates"))
