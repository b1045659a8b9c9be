"""A node's messages in the words of the user's flow, which has no outboxes, couriers or inboxes."""

import re

from headrace.cluster._layout import COURIER, HANDOVER, INBOX, OUTBOX, SLASH

_PARTS = f"(?:{OUTBOX}|{COURIER}|{INBOX})"
_QUOTED_PART = re.compile(rf'"([^"\s][^"]*){_PARTS}"')
_CHOICES = re.compile(r'(?<=There are: )"[^"]*"(?:, "[^"]*")*')
#: A courier's `failure` is left in, since that is where the user finds what was too large to cross.
_HIDDEN_CHOICE = re.compile(rf'(?:{_PARTS}|{HANDOVER})(?:\.(?!failure)\w+)?"$')


def in_users_words(message: str) -> str:
    def shown(choices: re.Match[str]) -> str:
        names = re.findall(r'"[^"]*"', choices[0])
        return ", ".join(name for name in names if not _HIDDEN_CHOICE.search(name)) or "none"

    return _QUOTED_PART.sub(lambda part: f'"{part[1].replace(SLASH, "/")}"', _CHOICES.sub(shown, message))
