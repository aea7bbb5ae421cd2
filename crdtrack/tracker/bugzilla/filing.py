"""A new bug, in the words of Bug.create."""

from crdtrack.model.bugs import NewBug
from crdtrack.model.text import one_line
from crdtrack.tracker.bugzilla.client import Params
from crdtrack.tracker.bugzilla.comments import postable, without_colours

SUMMARY_LIMIT = 255


def params(bug: NewBug, release_field: str, *, red_hat: bool) -> Params:
    """What is unset is left out, so that the product's defaults apply, its groups above all."""
    further = bug.further_fields
    is_list = red_hat and release_field == "target_release"
    optional = {
        release_field: bug.target and ([bug.target] if is_list else bug.target),
        "sub_components": red_hat and bug.sub_component and {bug.component: [bug.sub_component]},
        "severity": bug.severity,
        **{
            name: _joined(getattr(bug, name), further.get(name, []))
            for name in ("keywords", "groups", "depends_on", "blocks")
        },
    }
    return {
        "product": bug.product,
        "component": bug.component,
        "version": bug.version,
        "summary": _summary(bug.summary),
        "description": postable(bug.description),
        # Stock Bugzilla demands these two, and has no default for them.
        "op_sys": "All",
        "platform": "All",
        **further,
        **{name: value for name, value in optional.items() if value},
    }


def _joined(ours: tuple[object, ...], configured: object) -> list[object]:
    more = configured if isinstance(configured, list) else [configured]
    return [*ours, *(each for each in more if each not in ours)]


def _summary(text: str) -> str:
    line = one_line(without_colours(text))
    return line if len(line) <= SUMMARY_LIMIT else f"{line[: SUMMARY_LIMIT - 3]}..."
