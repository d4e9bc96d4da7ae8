"""Invented mail, as the text of an mbox."""

VOTE = "[VOTE] Release Foo 1.0 RC1"


def mail(number, subject=VOTE, above=(), body="+1", **headers):
    """Text in which a surrogate stands for a raw byte. `above` are the mails that it descends from."""
    headers = {
        "From": f"P{number} <p{number}@example.org>",
        "Date": f"Mon, 2 Mar 2026 10:{number:02}:00 +0100",
        "Subject": subject,
        "Message_ID": f"<{number}@x>",
        "References": "\n\t".join(f"<{name}@x>" for name in above) or None,
    } | headers
    lines = [f"{name.replace('_', '-')}: {value}\n" for name, value in headers.items() if value is not None]
    return f"From list@example.org Tue Mar  3 08:00:00 2026\n{''.join(lines)}\n{body}\n\n"


def piped(number, sender, body="Hm", subject=VOTE, **headers):
    """A mail as Pipermail keeps it: with its address spelt out, and no Re:."""
    return mail(number, subject, body=body, From=f"{sender} at example.org ({sender.title()})", **headers)
