"""`crdtrack webhook`."""

from datetime import datetime
from typing import Any

import click

from crdtrack.cli.context import ID, call, show
from crdtrack.cli.options import choice_of, config_option, format_option
from crdtrack.cli.output import NO, YES, say
from crdtrack.model.messages import DeliveryState
from crdtrack.model.text import count, one_line
from crdtrack.outbox import actions
from crdtrack.outbox.views import (
    Deliveries,
    DeliveryView,
    Destinations,
    DestinationView,
    list_deliveries,
    list_destinations,
)


@click.group()
@config_option
def webhook() -> None:
    """See how webhooks fare, test one, and send messages again."""


@webhook.command("list")
@config_option
@format_option
def list_all(output: str) -> None:
    """Show each destination with its backlog and last error."""
    show(call(list_destinations), output, _say_destinations)


@webhook.command()
@config_option
@click.option("--destination", metavar="NAME")
@click.option("--state", type=choice_of(DeliveryState))
@click.option("--event", type=ID, metavar="ID")
@click.option("--after", type=ID, metavar="ID", help="Start below this delivery.")
@click.option("--limit", type=click.IntRange(1, 1000), default=50, show_default=True)
@format_option
def deliveries(after: int | None, output: str, **filters: Any) -> None:
    """Show messages and writes to trackers, newest first."""
    show(call(list_deliveries, after=after or 0, **filters), output, _say_deliveries)


@webhook.command()
@config_option
@click.argument("destination")
@format_option
def test(destination: str, output: str) -> None:
    """Send a test message. Exits 1 unless the receiver takes it."""
    delivery = call(actions.send_test, destination)
    show(delivery, output, _say_test)
    raise click.exceptions.Exit(YES if delivery.state is DeliveryState.DELIVERED else NO)


@webhook.command()
@config_option
@click.argument("destination")
@click.option("--delivery", type=ID, metavar="ID", help="Only this one, dead or not.")
@format_option
def replay(destination: str, delivery: int | None, output: str) -> None:
    """Queue a destination's dead letters again, under the same ids."""
    show(call(actions.replay, destination, delivery), output, _say_replay)


def _say_destinations(found: Destinations) -> None:
    for each in found.destinations:
        say(f"{each.name}: {_health(each)}, {each.waiting} waiting, {each.dead} dead")
        details = {
            "format": each.format,
            "types": ", ".join(each.types),
            "releases": ", ".join(each.releases),
            "operators": ", ".join(each.operators),
            "last delivery": _time(each.delivered_at),
            "last error": each.last_error and f"{_time(each.failed_at)} {each.last_error}",
            "paused until": _time(each.paused_until),
        }
        for label, value in details.items():
            if value:
                say(f"  {label}: {one_line(value)}")
    if not found.destinations:
        say("The config has no webhooks.")


def _health(destination: DestinationView) -> str:
    if not destination.configured:
        return "not in the config"
    if destination.failing:
        return "failing"
    return "ok" if destination.delivered_at else "not used yet"


def _say_deliveries(found: Deliveries) -> None:
    for each in found.deliveries:
        to = f"bug {each.bug}" if each.bug else each.destination
        line = f"{each.id} {_time(each.created_at)} {each.type} to {to}: {each.state}"
        line += f", {count(each.attempts, 'attempt')}"
        line += f", next at {_time(each.due_at)}" if each.due_at else ""
        say(one_line(f"{line}: {each.last_error}" if each.last_error else line))
    if found.next:
        say(f"For older ones, add --after {found.next}.")
    if not found.deliveries:
        say("There are no such deliveries.")


def _say_test(delivery: DeliveryView) -> None:
    if delivery.state is DeliveryState.DELIVERED:
        say(f"{delivery.destination} took the test message {delivery.uid}.")
    else:
        say(one_line(f"The test of {delivery.destination} failed: {delivery.last_error}"))


def _say_replay(replayed: actions.Replay) -> None:
    if replayed.queued:
        messages = count(len(replayed.queued), "message")
        say(f"Queued {messages} for {replayed.destination}, for the service or the next sync.")
    else:
        say(f"{replayed.destination} has no dead letters.")


def _time(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else ""
