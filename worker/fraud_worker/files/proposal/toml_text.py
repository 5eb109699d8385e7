"""Writes a proposal as a commented settings file."""

import json
import textwrap
from collections import defaultdict
from typing import Any

from fraud_worker.files.proposal.propose import Proposal

_WIDTH = 116
_FIELD_NOTES = {
    "entities": "Things with a history. The first is the card; a list inside is a composite.",
    "numeric": "Further inputs. Keep only those that are known at the moment when the payment is decided.",
}
_NO_ID = '# id = "transaction_id"  # None was found. Label files and Kafka messages need one.'
_TO_FILL_IN = """
[labels]
# FILL IN: the median time from a fraud to its report. Unset, it is learned, which takes as long as reports do.
# delay = "30d"
# Where things are in your labels, and what your reason codes mean:
# id = "transaction_id"
# time = "timestamp"
# label = "label"
# values = { "10.4" = "fraud", "13.1" = "ignored" }

[alerts]
# FILL IN: how many alerts a day your team can review. Unset, the threshold seeks the best F1.
# policy = "budget"
# budget = 100
"""


def settings_text(proposal: Proposal) -> str:
    lines = ["# Proposed by `fraud-worker init`. Read it through before you rely on it."]
    for check in proposal.checks:
        lines += _comment(f"CHECK: {check}")
    lines += ["", "[fields]", *([] if "id" in proposal.roles.fields else [_NO_ID])]
    for name, value in proposal.roles.fields.items():
        lines += [*_comment(_FIELD_NOTES.get(name, "")), _assignment(name, value)]
    for line in left_out_lines(proposal):
        lines += _comment(line)
    if proposal.answers.values:
        lines += ["", "[files]", *(_assignment(name, value) for name, value in proposal.answers.values.items())]
    return "\n".join(lines) + "\n" + _TO_FILL_IN


def left_out_lines(proposal: Proposal) -> list[str]:
    by_reason = defaultdict(list)
    for name, reason in proposal.roles.left_out.items():
        by_reason[reason].append(repr(name))
    return [f"Left out {', '.join(names)}: {reason}." for reason, names in by_reason.items()]


def _comment(text: str) -> list[str]:
    printable = "".join(character if character.isprintable() else "?" for character in text)
    return textwrap.wrap(printable, _WIDTH, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False)


def _assignment(name: str, value: Any) -> str:
    line = f"{name} = {_value(value)}"
    if len(line) <= _WIDTH or not isinstance(value, list):
        return line
    return f"{name} = [\n" + "".join(f"    {_value(item)},\n" for item in value) + "]"


def _value(value: Any) -> str:
    """JSON's strings and lists are also TOML's, except that TOML forbids a bare DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
