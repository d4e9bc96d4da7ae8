import orjson
import pytest

from ayes.core.rules import Rules
from ayes.core.state.catalog import by_id
from ayes.core.state.encoding import UnknownFormat
from ayes_schemas.decoding import decode_comment
from tests.support.thread_driver import ThreadDriver
from tests.support.threads import FROM_A_FIELD, comment, deletion


def score_of(*events, rules=None):
    driver = ThreadDriver(rules)
    driver.feed(*events)
    return driver.score()


def votes(**counts):
    return [comment(f"{stance}{n}", stance=stance) for stance, count in counts.items() for n in range(count)]


@pytest.mark.parametrize(
    ("counts", "net", "status"),
    [
        ({"support": 1}, 0.333333, "insufficient"),
        ({"support": 2, "neutral": 9}, 0.5, "insufficient"),
        ({"support": 3}, 0.6, "consensus_for"),
        ({"support": 8, "oppose": 2}, 0.5, "consensus_for"),
        ({"support": 1, "oppose": 3}, -0.333333, "consensus_against"),
        ({"support": 13, "oppose": 7}, 0.272727, "leaning_for"),
        ({"support": 1, "oppose": 2}, -0.2, "leaning_against"),
        ({"support": 5, "oppose": 5}, 0, "divided"),
        ({"support": 9, "block": 1}, 0.666667, "blocked"),
    ],
)
def test_net_and_status(counts, net, status):
    score = score_of(*votes(**counts))
    assert (score["net"], score["score"], score["status"]) == (net, abs(net), status)


def test_thresholds_are_settings():
    rules = Rules(min_voices=1, consensus_share=0.6, leaning_share=0.55)
    assert score_of(*votes(support=3, oppose=2), rules=rules)["status"] == "consensus_for"


def test_voices_of_no_weight_are_counted_but_decide_nothing():
    score = score_of(*(comment(n, weight=0) for n in range(3)))
    assert (score["voices"]["support"], score["status"], score["support_share"]) == (3, "insufficient", None)


def test_deleting_an_authors_latest_stance_brings_back_the_one_before():
    driver = ThreadDriver()
    driver.feed(comment(1, "a", "oppose", group="x"), comment(2, "a", "withdraw", created_at=2000))
    assert list(driver.queries.voices("t")) == []
    driver.feed(deletion(2))
    assert list(driver.queries.voices("t")) == [
        {
            "author_id": "a",
            "stance": "oppose",
            "comment_id": "1",
            "weight": 1,
            "group": "x",
            "inferred": False,
            **FROM_A_FIELD,
            "draft": None,
            "standing": None,
        }
    ]


def test_an_edit_beats_a_post_of_the_same_time():
    edit = comment(1, stance="oppose", type="comment.edited", updated_at=1000)
    assert score_of(edit, comment(1))["voices"]["oppose"] == 1


def test_stance_from_text_is_counted_as_inferred_unless_it_is_off():
    events = [comment(1, stance=None, body="+1"), comment(2, stance="oppose", body="+1")]
    assert (score_of(*events)["inferred"], score_of(*events)["net"]) == (1, 0)
    assert score_of(*events, rules=Rules(stance_from_text=False))["voices"]["support"] == 0


def test_a_repeat_publishes_and_stores_nothing():
    driver = ThreadDriver()
    driver.feed(comment(1))
    assert (driver.feed(comment(1)), len(driver.changelog), driver.score()["revision"]) == ([], 1, 0)


def test_a_row_that_ends_as_it_began_is_still_published():
    score, row = ThreadDriver().feed(comment(1, cites=["comment:9"]), deletion(1))
    assert (score["sources"], row["source"], row["comments"], row["url"]) == (0, "comment:9", 0, None)


def test_deleting_a_thread_purges_it_for_good():
    driver = ThreadDriver()
    driver.feed(*(comment(n, "secret-author", cites=["rfc:9110"]) for n in range(40)))
    score, *rows = driver.feed(comment(99, cites=["rfc:1"]), {"type": "thread.deleted", "thread_id": "t"})

    assert (score["status"], score["comments"], score["revision"]) == ("deleted", 0, 41)
    assert {(row["source"], row["comments"]) for row in rows} == {("rfc:9110", 0), ("rfc:1", 0)}
    assert driver.feed(comment(100)) == []
    assert [key for key, value in dict(driver.changelog).items() if value] == [b"\0\1t!"]
    assert [key for key, _ in driver.rows.scan(b"")] == [b"H\0\1t", b"Lrt", b"N"]


def test_a_refresh_publishes_the_current_rows_again():
    driver = ThreadDriver()
    first = driver.feed(comment(1, cites=["rfc:1"]))
    assert driver.feed({"type": "thread.refresh", "thread_id": "t", "sources": ["rfc:1"]}) == first
    assert driver.feed({"type": "thread.refresh", "thread_id": "unknown"}) == []


def test_ids_that_run_together_stay_apart():
    driver = ThreadDriver()
    driver.feed(comment("bc", thread_id="a"), comment("c", thread_id="ab"), comment("\0", thread_id="a\0"))
    assert [(s["thread_id"], s["comments"]) for s in driver.queries.scores()] == [
        ("a", 1),
        ("a\0", 1),
        ("ab", 1),
    ]
    assert [name for _, name in driver.processor.lists.places(None, None, None, None, by_id("a\0"))[0]] == [
        "ab"
    ]


def test_an_event_reads_only_a_few_more_rows_in_a_thread_a_hundred_times_the_size():
    def rows_read(size):
        driver = ThreadDriver()
        driver.feed(*(comment(n, "a", "block", group=n, cites=["rfc:1"], created_at=n) for n in range(size)))
        keys, get = [], driver.rows.get
        driver.rows.get = lambda key: keys.append(key) or get(key)
        driver.feed(deletion(size - 1), deletion(0))
        return len(keys)

    assert rows_read(5000) <= 2.5 * rows_read(50)


def test_deleting_a_first_citer_hands_its_rows_to_the_next_with_one_read_of_that_comment():
    driver = ThreadDriver()
    for number, site in enumerate(["http://www.example.org", "https://example.org"]):
        driver.feed(comment(number, cites=[f"{site}/{page}" for page in range(50)]))
    keys, get = [], driver.rows.get
    driver.rows.get = lambda key: keys.append(key) or get(key)
    _, *rows = driver.feed(deletion(0))

    assert {(row["first_comment_id"], row["url"]) for row in rows} == {
        ("1", f"https://example.org/{page}") for page in range(50)
    }
    assert len(keys) == len(set(keys))


RELEASED_FACT = (
    bytes.fromhex("0001746300026337000000000000000000800000003b9aca0000d7e548b7ddd9df19"),
    b"\x01\x00\x00\x00\x00\x00\x00\x00\x00"
    b'["a3",1000000000,"support",2500,"human",false,{"arxiv:2309.11495":"https://arxiv.org/abs/2309.11495"}]',
)


def test_facts_of_format_1_count_as_they_did():
    writer, reader = ThreadDriver(), ThreadDriver()
    writer.feed(comment("c7", "a3", weight=2.5, group="human", body="Never stored: arXiv:2309.11495"))
    reader.recover([RELEASED_FACT])
    assert reader.score() == writer.score()


@pytest.mark.parametrize("first", [True, False])
def test_a_repeat_changes_nothing_under_another_setting(first):
    events = [comment(number, stance=None, body="+1") for number in range(100)]
    before, after = (ThreadDriver(Rules(stance_from_text=setting)) for setting in (first, not first))
    before.feed(*events)
    after.recover(before.changelog)
    after.offset = 100
    respelt = [event | {"format": "markdown", "cites": [], "weight": 1, "extra": 1} for event in events]
    assert (after.feed(*events, *respelt), after.changelog) == ([], [])
    assert after.score()["voices"]["support"] == (100 if first else 0)


def test_a_fact_of_format_1_beats_its_repeat_however_that_is_read_and_yields_to_an_edit():
    driver = ThreadDriver()
    driver.recover([RELEASED_FACT])
    assert driver.feed(*(comment("c7", "a3", None, body=f"-1, for reason {n}") for n in range(50))) == []
    driver.feed(comment("c7", "a3", "oppose", type="comment.edited", updated_at=1000))
    assert (driver.voices(), driver.changelog[-1]) == ({"a3": "oppose"}, (RELEASED_FACT[0], None))


def test_a_purge_that_a_crash_cuts_short_is_finished_from_the_changelog_alone():
    driver = ThreadDriver()
    driver.feed(*(comment(n, cites=[f"rfc:{n + 1}"]) for n in range(5)))
    driver.feed({"type": "thread.deleted", "thread_id": "t"})
    heir = ThreadDriver()
    heir.recover(driver.changelog[:6])  # as far as the marker

    assert {(row["source"], row["comments"]) for row in heir.outputs[1:]} == {
        (f"rfc:{n + 1}", 0) for n in range(5)
    }
    assert sorted(heir.changelog) == sorted(driver.changelog[6:])


def test_a_former_owner_finishes_its_half_of_a_purge_that_another_has_ended():
    former, heir, deleted = ThreadDriver(), ThreadDriver(), {"type": "thread.deleted", "thread_id": "t"}
    former.feed(*(comment(n, cites=[f"rfc:{n + 1}"]) for n in range(5)))
    next(former.processor.apply(decode_comment(orjson.dumps(deleted)), 5, 0))
    former.commit()
    heir.recover(former.changelog)
    heir.offset = 5
    heir.feed(deleted)
    ThreadDriver(rows=former.rows).recover(heir.changelog)
    assert [key for key, _ in former.rows.scan(b"")] == [b"H\0\1t", b"Lrt", b"N"]


def test_a_page_of_citations_reads_only_its_own_rows():
    driver = ThreadDriver()
    driver.feed(*(comment(n, cites=[f"rfc:{n % 900 + 1}"]) for n in range(1000)))
    driver.ask(driver.queries.ranked_citations, "t")
    keys, get = [], driver.rows.get
    driver.rows.get = lambda key: keys.append(key) or get(key)
    rows = driver.queries.ranked_citations("t", (-2, -2, "rfc:98"))
    assert [(next(rows)[1]["source"], len(keys)) for _ in range(2)] == [("rfc:99", 2), ("rfc:101", 3)]


def test_a_fact_of_a_later_format_is_refused():
    key, value = RELEASED_FACT
    with pytest.raises(UnknownFormat, match="upgrade"):
        ThreadDriver().recover([(key, b"\x04" + value[1:])])
