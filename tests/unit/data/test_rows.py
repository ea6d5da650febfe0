from collections import Counter

from planted.data.rows import Row, even_sample


def test_an_even_sample_keeps_the_rare_class_and_the_order():
    rows = [Row((str(index),), int(index % 10 == 9)) for index in range(1000)]
    for size, counts in (100, {0: 50, 1: 50}), (500, {0: 400, 1: 100}), (None, {0: 900, 1: 100}):
        sample = even_sample(rows, size)
        assert Counter(row.label for row in sample) == counts
        assert sample == [row for row in rows if row in sample]
