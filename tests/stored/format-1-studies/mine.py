def by_id(example):
    return example.input_ids


def by_place(pair):
    rows, columns = pair.shape
    return [[row + column for column in range(columns)] for row in range(rows)]


def by_steps(chain):
    return len(chain.steps), [end - start for start, end in chain.steps]
