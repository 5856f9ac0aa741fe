"""Damaged stored models do no harm."""

from pathlib import Path

from reference import printed_by

HERE = Path(__file__).parent


def test_damage_gives_an_exception_or_a_prediction():
    """In a process of its own, so that a crash or a hang is a failure that names the damage."""
    errors, predicted = map(
        int,
        printed_by(f"import sys; sys.path[:0] = {[str(HERE), str(HERE.parent)]}; import damage; damage.run()").split(),
    )
    assert min(errors, predicted) > 1000
