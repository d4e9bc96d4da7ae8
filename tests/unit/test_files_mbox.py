import gzip
import random
import sys
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from ayes.connectors.files.formats import FileOptions, read_records
from ayes.connectors.files.records import File, ThreadStart
from ayes.connectors.mail import threads as threading
from ayes.connectors.mail.subjects import read_subject
from ayes.errors import AyesError
from ayes_schemas import limits
from tests.support.files import RELEASE_VOTE, events_in, read_events
from tests.support.mails import VOTE, mail, piped
from tests.support.thread_driver import ThreadDriver


@pytest.fixture
def read(tmp_path):
    def read(*mails, name="a.mbox", **options):
        return read_events(tmp_path / name, "".join(mails).encode(errors="surrogateescape"), **options)

    return read


def threads(events):
    found = defaultdict(list)
    for event in events:
        if event.type == "comment.posted":
            found[event.thread_id].append(int(event.comment_id.removesuffix("@x")))
    return sorted(found.values())


def test_a_mail_is_a_comment_and_its_thread_has_a_title(read):
    update, first, reply = read(mail(1, body="Please vote"), mail(2, f"Re: {VOTE}", [1]))
    assert (update.title, update.proposer, first.parent_id) == (VOTE, "p1@example.org", None)
    assert (reply.thread_id, reply.comment_id, reply.parent_id) == (update.thread_id, "2@x", "1@x")
    assert (reply.author_id, reply.body, reply.format) == ("p2@example.org", "+1", "text")
    assert reply.created_at.isoformat() == "2026-03-02T09:02:00+00:00"


@pytest.mark.parametrize(
    "subject",
    [
        f"RE: AW: Re[2]: {VOTE}",
        f"Fwd: [dev] Re: [EXTERNAL] {VOTE}",
        f"回复：{VOTE}",
        "Re: [vote] Release Foo\n 1.0\n\tRC1",
        "Re: [VOTE] Release Foo1.0 RC1",
        "=?utf-8?q?Re=3A_=5BVOTE=5D_Rel?=\n =?utf-8?b?ZWFzZQ==?= Foo 1.0 RC1",
        f"[RESULT]{VOTE}",
        "[VOTE][RESULT] Release Foo 1.0 RC1",
        "[RESULTS] Release Foo 1.0 RC1",
        f"[CANCEL] {VOTE}",
        f"{VOTE} [PASSED]",
        f"[RESULT] Foo 1.0 is approved (was: {VOTE})",
        None,
    ],
)
def test_what_leaves_a_subject_the_same(read, subject):
    assert threads(read(mail(1), mail(2, subject, [1]), mail(3, f"Re: {subject or ''}", [1, 2]))) == [
        [1, 2, 3]
    ]


@pytest.mark.parametrize(
    "subject",
    [
        "[VOTE] Release Foo 1.0 RC2",
        "[DISCUSS] Release Foo 1.0 RC1",
        f"[DISCUSS] Re: {VOTE}",
        f"Drop Java 8? (was: {VOTE})",
        "Release Foo 1.0 RC1",
    ],
)
def test_a_new_subject_is_a_new_thread(read, subject):
    replies = mail(3, f"Re: {subject}", [1, 2]), mail(4, f"Re: {VOTE}", [1])
    events = read(mail(1), mail(2, subject, [1]), *replies)
    assert threads(events) == [[1, 4], [2, 3]]
    assert (events[3].title, events[3].proposer) == (subject, "p2@example.org")


def test_one_subject_under_two_roots_is_two_threads_and_a_stray_joins_the_latest(read):
    strays = (
        mail(2, f"Re: {VOTE}"),
        mail(5, f"Re: {VOTE}", In_Reply_To="<lost@x>"),
        mail(6, f"[RESULT]{VOTE}"),
    )
    assert threads(read(mail(1), mail(3), mail(4, f"Re: {VOTE}", [1]), *strays)) == [[1, 2, 4], [3, 5, 6]]


def test_rewritten_references_join_an_earlier_opening_but_no_later_one(read):
    before, after = (mail(number, f"Re: {VOTE}", [f"gone{number}"]) for number in (1, 3))
    assert threads(read(before, mail(2), after)) == [[1], [2, 3]]


def test_references_may_be_cut_short_missing_or_in_a_loop(read):
    reply = f"Re: {VOTE}"
    chain = mail(2, reply, [1]), mail(3, reply, In_Reply_To="<2@x> (Ann's message)"), mail(4, reply, [3])
    assert threads(read(*chain)) == [[2, 3, 4]]
    assert threads(read(mail(1, reply, [2]), mail(2, reply, [1]), mail(3, reply, [3, 1]))) == [[1, 2, 3]]


def test_order_copies_and_files_change_nothing(tmp_path, read):
    mails = [mail(1), mail(2, "Other", [1]), mail(3, "Re: Other", [2]), mail(4, f"Re: {VOTE}")]
    expected = read(*mails)
    for seed in range(10):
        shuffled = random.Random(seed).sample(mails * 2, 8)
        (tmp_path / "march").write_text("".join(shuffled[:3]))
        (tmp_path / "april.txt").write_text("".join(shuffled[3:]))
        assert events_in([tmp_path / "march", tmp_path / "april.txt"]) == expected


def test_a_later_archive_alone_gives_the_same_ids_and_a_weaker_title(read):
    late = mail(3, f"Re: {VOTE}", [1, 2]), mail(4, f"[RESULT]{VOTE}", [1, 2])
    whole = read(mail(1, "[DISCUSS] Foo 1.0"), mail(2, VOTE, [1]), *late)
    update, *comments = read(*late)
    assert comments == whole[-2:]
    assert (update.title, update.proposer) == (VOTE, None) and update.updated_at.year < 1970


def test_a_missing_reused_or_long_id_loses_no_mail(read):
    mails = [mail(n, Message_ID=name) for n, name in enumerate([None, None, "<a>", "<a>", f"<{'a' * 300}>"])]
    assert len({event.comment_id for event in read(*mails, *mails) if event.type == "comment.posted"}) == 5


LIST = "dev@lists.example.org"


@pytest.mark.parametrize(
    "headers",
    [
        {"From": '"Lee, Ann" <Ann@Example.ORG>'},
        {"From": "=?utf-8?q?Lee=2C_Ann?= <ann@example.org>"},
        {"From": "Ann L\udce9e <ann@example.org>"},
        {"From": "Ann Via Lee <ann@example.org>"},
        {"From": "ann at example.org (Ann Lee)"},
        *({"From": f"ann {at} example.org (Ann Lee)"} for at in ("en", "op", "à", "на", "＠", "\udce0")),
        {"From": "Ann Lee <ann at example.org>"},
        {"From": "=?utf-8?q?Ann_L=C3=A9e_=3Cann_at_example=2Eorg=3E?="},
        {"From": "ann@example.org <ann@example.org>"},
        {"From": "ann at example.org (Ann Lee)", "Subject": "[ANN] Foo 1.0"},
        {"From": f"Ann via dev <{LIST}>", "Received_SPF": "Pass; envelope-from=ann@example.org; helo=x"},
        {"From": "Ann <ann@example.org.INVALID>"},
        {"From": "ann@example.org", "Reply_To": LIST},
        {"From": f"Ann via dev <{LIST}>", "Reply_To": f"{LIST}, Ann <ann@example.org>"},
        {"From": f"\"'Ann' via dev\" <{LIST}>", "X_Original_From": "ann@example.org", "Reply_To": "b@c.d"},
        {"From": f"Ann via dev <{LIST}>", "Reply_To": LIST, "Cc": "Bob <bob@x.org>, Ann <ann@example.org>"},
        {"From": f"Ann <{LIST}>", "List_Post": f"<mailto:{LIST}>", "Reply_To": "ann@example.org"},
    ],
)
def test_the_author_is_the_senders_own_address(read, headers):
    assert read(mail(1, **headers))[1].author_id == "ann@example.org"


def authors(events):
    return [event.author_id for event in events if event.type == "comment.posted"]


def test_senders_whom_a_list_hides_keep_their_own_voices(read):
    bounce = "Pass; envelope-from=dev-return-7-archive=example.org@example.org"
    senders = (f"dev at example.org ({name} via dev)" for name in ("Ann", "Bob"))
    events = read(*(mail(1, From=sender, Received_SPF=bounce) for sender in senders))
    assert authors(events) == ["ann via dev", "bob via dev"]


@pytest.mark.parametrize(
    "form",
    [
        "@nn @end|ng |rom ex@mp|e@com ({})",
        "j@ne m@iii@g oii ex@mpie@com ({})",
        "{} <an...@example.com>",
        "{} <a***@example.com>",
        "{} <xxxxx@xxxxx.com>",
        "{} <address@hidden>",
        "{} <[hidden email]>",
        "{} <notifications@example.com>",
        "dev at example.org ({})",
        "{}",
    ],
)
def test_senders_behind_one_mask_never_merge(read, form):
    names = enumerate(["Ann Lee", "Bob Stone", "Ann Lee"])
    ann, bob, again = authors(
        read(*(mail(n, f"[dev] {VOTE}", [9], From=form.format(name)) for n, name in names))
    )
    assert ann == again != bob


def test_a_second_import_replaces_the_author_that_a_release_stored(read):
    update, comment = read(mail(1, From="bob@@tone @end|ng |rom ex@mp|e@com (Bob Stone)"))
    ids, time = {"thread_id": comment.thread_id}, comment.created_at
    driver = ThreadDriver()
    driver.feed(
        ids | {"type": "thread.updated", "updated_at": time, "title": VOTE, "proposer": "@com"},
        ids | {"comment_id": "1@x", "author_id": "@com", "created_at": time, "body": "+1", "format": "text"},
        *(event.model_dump(exclude_none=True) for event in (update, comment)),
    )
    assert driver.voices(comment.thread_id) == {"bob stone <bob@@tone @end|ng |rom ex@mp|e@com>": "support"}


def test_senders_of_whom_nothing_is_left_are_kept_apart_and_unverified(read):
    _, first, second = read(*(mail(n, f"Re: {VOTE}", [9], From="<address@hidden>") for n in (1, 2)))
    assert first.author_id != second.author_id and first.unverified and second.unverified


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([piped(2, "bob", "-1, too dark")], [[1, 2]]),
        ([piped(2, "bob", "Too dark"), piped(3, "cy", In_Reply_To="<2@x>")], [[1, 2, 3]]),
        ([piped(2, "ann", "+1 from me")], [[1, 2]]),
        ([piped(2, "ann", In_Reply_To="<lost@x>"), piped(3, "bob")], [[1, 2, 3]]),
        ([piped(2, "ann", "Please vote again"), piped(3, "bob")], [[1], [2, 3]]),
        ([piped(2, "ann", subject=f"[CANCEL]{VOTE}"), piped(3, "bob", "Please vote")], [[1, 2], [3]]),
        ([piped(2, "bob", Date="Tue, 2 Mar 2027 10:00:00 +0000")], [[1], [2]]),
    ],
)
def test_a_reply_that_pipermail_stripped_of_re_joins_its_vote(read, later, expected):
    assert threads(read(piped(1, "ann", "Please vote"), *later)) == expected


@pytest.mark.parametrize("parent", ["<2@x>", "2@x"])
def test_hyperkitty_names_only_the_parent(read, parent):
    events = read(mail(1), mail(2, f"Re: {VOTE}", In_Reply_To="<1@x>"), mail(3, "", In_Reply_To=parent))
    assert (threads(events), events[-1].parent_id) == ([[1, 2, 3]], "2@x")


@pytest.mark.parametrize(
    ("april", "days", "joins"),
    [
        (mail(3, f"Re: {VOTE}", In_Reply_To="<2@x>"), 1, True),
        (mail(3, f"[RESULT]{VOTE}"), 1, True),
        (piped(3, "bob", "-1"), 1, True),
        (piped(3, "bob", "Please vote"), 1, False),
        (mail(3), 1, False),
        (mail(3, f"Re: {VOTE}", In_Reply_To="<2@x>"), 90, False),
    ],
)
def test_a_later_month_goes_on_with_the_thread_that_was_published(april, days, joins):
    last = datetime(2026, 3, 2, tzinfo=UTC) - timedelta(days=days)
    published = {read_subject(VOTE).topic: [("mail-older", last - timedelta(days=9)), ("mail-march", last)]}
    found = read_records(
        [File("a.mbox", iter(april.splitlines(keepends=True)))], FileOptions(), published.get
    )
    [opening] = (each for each in found if isinstance(each, ThreadStart))
    assert (opening.thread_id == "mail-march") == joins


@pytest.mark.parametrize(("tag", "is_fragment"), [("Re: ", False), ("[CANCEL]", True)])
def test_a_cancel_cannot_be_judged_without_the_opening(tag, is_fragment):
    april = File("a.mbox", iter(mail(3, tag + VOTE, In_Reply_To="<2@x>").splitlines(keepends=True)))
    opening, *_ = read_records([april], FileOptions(), lambda _: [("m", datetime(2026, 3, 1, tzinfo=UTC))])
    assert (opening.thread_id, opening.is_fragment) == ("m", is_fragment)


def lines_run(read, *mails):
    """Counts the work in the mail package, which unlike its time does not depend on the machine."""
    count, folder = 0, str(Path(threading.__file__).parent)

    def trace(frame, *_):
        nonlocal count
        count += 1
        return trace if frame.f_code.co_filename.startswith(folder) else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        assert len(threads(read(*mails))) == 1
    finally:
        sys.settrace(before)
    return count


def test_threading_is_linear_in_the_references(read):
    small, large = (lines_run(read, mail(1, f"Re: {VOTE}", range(2, size))) for size in (500, 2000))
    assert large < 5 * small


def test_an_archive_may_be_packed(tmp_path, read):
    packed = gzip.compress(piped(1, "ann").encode())
    assert read_events(tmp_path / "2026-March.txt.gz", packed) == read(piped(1, "ann")) != []
    assert len(read_events(tmp_path / "a.CSV.GZ", gzip.compress(b"thread_id,type\nt,thread.closed"))) == 1
    for broken in (packed[:-20], b"not packed", packed[:10] + b"\xff" * 20):
        with pytest.raises(AyesError, match=r"cannot unpack .*a\.gz: "):
            read_events(tmp_path / "a.gz", broken)


def multipart(kind, *parts):
    body = "".join(f"--{kind}\n{part}\n" for part in parts) + f"--{kind}--"
    return f"multipart/{kind}; boundary={kind}", body


PLAIN, HTML = "Content-Type: text/plain\n\n+1 é", "Content-Type: text/html\n\n<p>+1 é</p>"
ATTACHED = "Content-Disposition: attachment; filename=a.txt\n\n-1"
FORWARDED = "Content-Type: message/rfc822\n\nFrom: b@example.org\n\n-1"
NESTED = "Content-Type: {}\n\n{}".format(*multipart("alternative", HTML, PLAIN))


@pytest.mark.parametrize(
    ("kind", "body", "text"),
    [
        (None, "+1 é", "+1 é"),
        (None, "+1\n-------------- next part --------------\nURL: <https://example.org/a.html>", "+1"),
        ("text/plain; charset=us-ascii", "+1 é", "+1 é"),
        ("text/plain; charset=unknown-8bit", "+1 é \udcff", "+1 é \ufffd"),
        ("text/plain; charset=utf-7", "+-1 +2AA-", "+1 ?"),
        ("text/plain; charset=ISO-8859-1", "+1 \udce9", "+1 é"),
        ("text/plain; charset=latin-1\nContent-Transfer-Encoding: quoted-printable", "+=\n1 =E9", "+1 é"),
        ("text/plain; charset=utf-8\nContent-Transfer-Encoding: base64", "KzEgw6k=", "+1 é"),
        (*multipart("mixed", ATTACHED, NESTED, FORWARDED), "+1 é"),
        (*multipart("signed", PLAIN, "Content-Type: application/pgp-signature\n\n-1"), "+1 é"),
        (*multipart("mixed", HTML, "\nThe list's footer"), "<p>+1 é</p>"),
        (*multipart("alternative", "\n ", HTML), "<p>+1 é</p>"),
        (*multipart("mixed", "\nSee:", "Content-Type: image/png\n\nx", PLAIN), "See:\n+1 é"),
        (*multipart("mixed", ATTACHED), None),
        ("multipart/mixed; boundary=gone", "+1 é", "+1 é"),
        (
            "text/plain; format=flowed",
            "> a \n> b \nIt is not \n+1\n-- \nAnn",
            "> a b \nIt is not +1\n-- \nAnn",
        ),
        ('text/plain; format="Flowed"; DelSp=yes', "non-bin \nding  \n vote", "non-binding vote"),
        (
            None,
            ">From here\n>>From there\n\nFrom the log:\nError: x",
            "From here\n>From there\n\nFrom the log:\nError: x",
        ),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_bodies(read, kind, body, text, newline):
    _, comment = read(mail(1, body=body, Content_Type=kind).replace("\n", newline))
    assert (comment.body, comment.format) == (text, text and ("html" if "<p>" in text else "text"))


def test_encoding_names_the_charset_of_what_declares_none(read):
    declared = mail(2, body="é", Content_Type="text/plain; charset=utf-8")
    update, first, _, second = read(mail(1, "Caf\udce9", body="\udce9"), declared, encoding="cp1252")
    assert (update.title, first.body, second.body) == ("Café", "é", "é")


def test_a_bad_date_gives_way_to_the_time_of_arrival(read):
    for date in (None, "soon", "Mon, 32 Mar 2026 10:00:00 +0000", "Mon, 2 Mar 2026 10:00:00 +9999"):
        assert read(mail(1, Date=date))[1].created_at.isoformat() == "2026-03-03T08:00:00+00:00"


def test_a_bad_mail_costs_only_itself_and_is_named_in_its_own_file(tmp_path, capsys):
    undated = "From nobody\nFrom: a@example.org\n\n+1\n"
    (tmp_path / "a.mbox").write_text("Junk\n" + mail(1, From=None) + undated)
    (tmp_path / "b.mbox").write_text(mail(3))
    assert threads(events_in([tmp_path / "a.mbox", tmp_path / "b.mbox"])) == [[3]]
    found = [
        line.removeprefix(f"{tmp_path}/").split(": ")[:3] for line in capsys.readouterr().err.splitlines()
    ]
    places = {1: "not mail", 2: "From", 9: "Date"}
    assert found == [["a.mbox", f"line {line}", cause] for line, cause in places.items()]


def test_a_mail_with_no_date_tells_its_vote(read):
    undated = (
        mail(2, f"Re: {VOTE}", [1], Date=None).replace("Tue Mar  3 08:00:00 2026", "").replace(" \n", "\n", 1)
    )
    [notice] = read(mail(1), undated, notices=True)
    assert (notice.thread_id, notice.author_id) == (read(mail(1))[0].thread_id, "p2@example.org")
    assert (notice.comment_id, notice.created_at, notice.ignore_case) == ("2@x", None, True)


LINES = limits.EVENT_BYTES // 10
PATCH = f"--- a/x\n+++ b/x\n@@ -0,0 +1,{LINES} @@\n" + "+1. A line\n" * LINES


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        ("plain", "> Their words\n" * LINES, "> Their words\n" * LINES),
        ("plain", PATCH, PATCH),
        ("plain", "", "A long log\n" * LINES),
        ("plain", "\x01 long log\n" * LINES, ""),
        ("html", "<blockquote><blockquote>+1</blockquote>" + "Their words" * LINES + "</blockquote>", ""),
        ("html", f'<img src="data:image/png;base64,{"A" * limits.EVENT_BYTES}">', "<p>My own</p>" * LINES),
    ],
    ids=["quotes", "patch", "log below", "log above", "html quote", "image"],
)
def test_a_mail_that_is_too_large_keeps_its_vote_and_the_cut_is_said(read, capsys, kind, before, after):
    _, comment = read(mail(1, body=f"{before}-1, it leaks\n\n{after}", Content_Type=f"text/{kind}"))
    assert "-1, it leaks" in comment.body and "+1. A line" not in comment.body and "Their" not in comment.body
    assert "line 1: the body is too large for an event" in capsys.readouterr().err


def test_a_large_patch_that_fits_is_kept_whole(read, capsys):
    body = "+1\n" + "+ A line\n" * 60_000 + "End"
    assert (read(mail(1, body=body))[1].body, capsys.readouterr().err) == (body, "")


@pytest.mark.parametrize("header", [{"Content_Type": "text/plain; a*=b; a*0=c"}, {"From": "(" * 5000}])
def test_what_the_email_package_trips_over_costs_one_mail(read, capsys, header):
    outcome = threads(read(mail(1, **header), mail(2))), "line 1: " in capsys.readouterr().err
    whole = threads(read(mail(1), mail(2)))
    mended = [(whole, False)] if "Content_Type" in header else []  # Later Pythons can read it.
    assert outcome in [([[2]], True), *mended]


def test_a_long_subject_is_cut_and_says_so(read):
    assert read(mail(1, "é" * 2000))[0].title == "é" * 510 + "..."


def test_a_file_of_events_keeps_its_place_among_archives(tmp_path):
    (tmp_path / "end.json").write_text('{"type": "thread.closed", "thread_id": "t"}')
    events = events_in([RELEASE_VOTE, tmp_path / "end.json"], format="mbox")
    assert [event.type for event in events] == ["thread.updated", *["comment.posted"] * 8, "thread.closed"]


def test_a_table_with_a_title_is_no_archive(read):
    [event] = read("From March\nthread_id,comment_id,author_id,created_at\nt,c,a,1\n", name="table")
    assert event.thread_id == "t"
