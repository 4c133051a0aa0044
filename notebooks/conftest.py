"""Under nbval, a notebook may use only the committed records. A missing record fails without training."""

import os
import tempfile
from unittest import mock

import pytest

_EMPTY_CACHE_DIRECTORY = pytest.StashKey[str]()


def pytest_configure(config):
    directory = tempfile.TemporaryDirectory()
    config.add_cleanup(directory.cleanup)
    config.stash[_EMPTY_CACHE_DIRECTORY] = directory.name


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """nbval starts the kernel during the setup of the first cell, so the kernel inherits these variables."""
    with mock.patch.dict(
        os.environ, NER_RECORDS_ONLY="1", NER_CACHE=item.config.stash[_EMPTY_CACHE_DIRECTORY]
    ):
        return (yield)
