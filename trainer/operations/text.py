"""What a site publishes is not trusted."""

_LONGEST = 300


def printable(text: str) -> str:
    """One short line, with nothing that a terminal would obey."""
    head = text[:_LONGEST]
    if not head.isprintable():
        head = "".join(letter if letter.isprintable() else "?" for letter in head)
    return head + "..." * (len(text) > _LONGEST)
