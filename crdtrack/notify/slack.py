"""A message for a Slack incoming webhook."""

import html
from collections.abc import Sequence
from typing import Any

from crdtrack.model.text import count, one_line

# Even if every character is escaped, these keep within Slack's 40,000.
MOST_LINES = 15
LONGEST_LINE = 400
SECONDS_BETWEEN_MESSAGES = 1.0
"""Slack's rate limit for one incoming webhook."""


def slack_message(headline: str, details: Sequence[str]) -> dict[str, Any]:
    """No text in it can mention anyone, disguise a link, add formatting or start a line."""
    lines = [_escaped(headline), *(f"• {_escaped(line)}" for line in details[:MOST_LINES])]
    if details[MOST_LINES:]:
        lines.append(f"and {count(len(details) - MOST_LINES, 'more line')}")
    return {"text": "\n".join(lines), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _escaped(text: str) -> str:
    """Slack's control characters are &, < and >."""
    line = one_line(text)
    return html.escape(line[:LONGEST_LINE] + ("…" if line[LONGEST_LINE:] else ""), quote=False)
