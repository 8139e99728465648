from portal.executor import outputs
from portal.executor.masking import Masker


def test_a_fraction_in_an_answer_keeps_its_digits():
    answer = bytearray(b'{"total": 12345678901234567.10, "all": [1.50, {"a": 1e400}]}')
    found = outputs.from_answer(answer, {"total": "total", "all": "all"}, Masker([]))
    assert found.values == {"total": "12345678901234567.10", "all": '[1.50, {"a": 1e400}]'}
