import random
from collections import Counter

import pytest

from ayes.core.state.catalog import Recent, by_id


@pytest.mark.parametrize("seed", range(10))
def test_a_reader_sees_every_change_and_pays_only_for_those(seed):
    rng, now, described = random.Random(seed), {}, []
    recent = Recent(lambda name: described.append(name) or now[name], ())
    for _ in range(200):
        changed = {str(rng.randrange(60)) for _ in range(rng.choice([0, 1, 3, 40]))}
        for name in sorted(changed):
            now[name] = rng.choice("ab"), rng.choice(["x", "xy", "y", None]), ""
            recent.touch(name)
        while len(now) > 40:
            name, listing = recent.pop_oldest()
            assert listing == now.pop(name)
        order, groups = rng.choice([1, 2]), rng.choice(["a", "ab"])
        after, prefix = rng.choice(["", "x0023", "xy"]), rng.choice(["", "x", "y"])

        places = [(row[order] + by_id(n), n) for n, row in now.items() if row[order] is not None]
        wanted = [(at, n) for at, n in places if now[n][0] in groups and at > after and at.startswith(prefix)]
        assert [*recent.scan(order, groups, after, prefix)] == sorted(wanted)
        assert recent.sizes() == Counter(row[0] for row in now.values())
        assert sorted(described) == sorted(changed)
        described.clear()
