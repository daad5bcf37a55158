import pytest

from fuzz.targets import TARGETS
from sondage.errors import SondageError


@pytest.mark.parametrize("name", TARGETS)
def test_the_fuzzer_starts_from_inputs_that_obey_its_laws(name):
    target, refused = TARGETS[name], 0
    for seed in target.seeds:
        try:
            target.check(seed)
        except SondageError:
            refused += 1
    assert refused == (name == "expression")  # a constraint is no formula
