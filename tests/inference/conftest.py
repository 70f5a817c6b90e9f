import pytest

import washboard as wb
from washboard_plugins.tasks.steering.task import Steering


@pytest.fixture
def load():
    """Gives a function that makes a steering subject of a network and the suite's model keys."""

    def load(network, **keys):
        class Given(wb.Model):
            name = "given"

            def load(self, task, device):
                return network

        task = Steering(dataset={"unit": "degrees"}, model={"unit": "degrees"})
        return wb.Subject.load(Given(**keys), task)

    return load
