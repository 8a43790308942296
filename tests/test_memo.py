from schedaudit.memo import Memo


def test_a_value_is_computed_again_only_when_an_input_is_another_object():
    memo, one, equal = Memo(), [1], [1]

    values = [memo.get("key", object, source) for source in (one, one, equal)]

    assert values[0] is values[1] is not values[2]


def test_a_bounded_memo_drops_its_oldest_value():
    memo = Memo(size=2)
    first = {key: memo.get(key, object) for key in "abc"}

    assert [memo.get(key, object) is first[key] for key in "cba"] == [True, True, False]


def test_a_successor_revises_the_value_of_its_predecessor_and_leaves_it_unchanged():
    def add(item):
        return lambda earlier: [*(earlier or ()), item]

    parent = Memo()
    parent.revise("key", add("parent"), int)

    assert parent.successor().revise("key", add("left"), int) == ["parent", "left"]
    assert parent.successor().revise("key", add("right"), int) == ["parent", "right"]
    assert parent.successor().revise("key", add("fresh"), str) == ["fresh"]
    assert parent.revise("key", add("again"), int) == ["parent"]
