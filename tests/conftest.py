import pytest
from hypothesis import settings
from reviews import make_reviews

import baobian

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def model():
    return baobian.train(*make_reviews(600), "linear")
