import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public measurements and published answers."""
    folder = os.environ.get("SONDAGE_REFERENCE_DATA")
    if not folder:
        pytest.skip("SONDAGE_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder)
