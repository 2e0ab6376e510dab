import threading

import pytest

from leastwise.runtime import threads
from leastwise.runtime.overlap import consume, overlapped


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("count", [0, 1, 7])
def test_stages_keep_their_order(count, n_threads):
    written = []
    with threads.limit(n_threads):
        consume(written.append, overlapped(str, range(count)))
    assert written == [str(number) for number in range(count)]


def test_the_next_item_is_fetched_meanwhile():
    is_fetched = threading.Event()

    def items():
        yield 0
        is_fetched.set()

    with threads.limit(2):
        assert list(overlapped(lambda _: is_fetched.wait(30), items())) == [True]


def test_a_failure_to_fetch_is_raised():
    with threads.limit(2), pytest.raises(ZeroDivisionError):
        consume(str, (1 / number for number in (1, 0)))
