import pytest

from oxjit import config, get_num_threads, get_thread_id, njit, set_num_threads


@njit
def set_and_read(count):
    set_num_threads(count)
    return get_num_threads(), get_thread_id()


def test_compiled_code_shares_the_setting_with_the_interpreter():
    before = get_num_threads()
    try:
        assert set_and_read(1) == (1, 0) and get_num_threads() == 1
    finally:
        set_num_threads(before)


@pytest.mark.parametrize("count", [0, config.NUMBA_NUM_THREADS + 1])
def test_a_count_out_of_range_changes_nothing(count):
    before = get_num_threads()
    with pytest.raises(ValueError, match=f"not {count}"):
        set_and_read(count)
    assert get_num_threads() == before
