import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgeda.data.inputs import labelled
from edgeda.data.splits import hold_out


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 12)), min_size=1, max_size=80), st.integers(0, 9))
def test_holding_out_cuts_no_group_and_leaves_every_class_in_training(rows, seed):
    y, group = np.array(rows).T
    kept, held = hold_out(labelled({"x": np.ones((len(y), 4)), "y": y, "group": group}, ""), 0.2, seed)
    assert sorted([*kept, *held]) == list(range(len(y)))
    assert not set(group[kept]) & set(group[held])
    assert set(y[kept]) == set(y)


def test_without_groups_a_run_of_each_class_is_held_out():
    y = np.repeat([0, 1, 2], 50)
    _, held = hold_out(labelled((np.ones((150, 4)), y), ""), 0.2, 0)
    assert [np.ptp(held[y[held] == label]) + 1 for label in range(3)] == [10, 10, 10] and len(held) == 30
