"""The demo's builds: made-up CRDs that go through what real ones did in OpenShift 4.3."""

from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader

from crdtrack.demo.images import write_release_image

GROUP = "demo.example.com"
FIXED_LATE = f"widgets.{GROUP}"
NEVER_FIXED = f"sprockets.{GROUP}"

_KINDS = ("Widget", "Gadget", "Gizmo", "Dial", "Sprocket", "Lever")
_TEMPLATES = Environment(
    loader=PackageLoader("crdtrack.demo"), trim_blocks=True, keep_trailing_newline=True
)


@dataclass(frozen=True)
class SampleBuild:
    name: str
    kubernetes: str
    pruning: tuple[str, ...]
    """The kinds that set preserveUnknownFields to false, which `explain` needs from 1.16.0."""
    revised: tuple[str, ...] = ("Widget",)

    def publish(self, layout: Path) -> None:
        files = {
            f"0000_50_cluster-{kind.lower()}-operator_00_crd.yaml": self._crd(kind)
            for kind in _KINDS
        }
        write_release_image(layout, self.name, files, kubernetes=self.kubernetes)

    def _crd(self, kind: str) -> bytes:
        template = _TEMPLATES.get_template("crd.yaml")
        prunes, revised = kind in self.pruning, kind in self.revised
        return template.render(kind=kind, group=GROUP, prunes=prunes, revised=revised).encode()


_MENDED_EARLY = ("Lever", "Gadget", "Gizmo", "Dial")

BASELINE = SampleBuild("4.3.0-0.nightly-2019-10-18-050000", "1.16.0-beta.2", ("Lever",), ())
REGRESSED = SampleBuild("4.3.0-0.nightly-2019-11-02-090000", "1.16.2", ("Lever",))
STILL_BROKEN = SampleBuild("4.3.0-0.nightly-2019-11-13-230000", "1.16.2", _MENDED_EARLY)
FIXED_IN_CI = SampleBuild("4.3.0-0.ci-2019-11-15-040000", "1.16.2", (*_MENDED_EARLY, "Widget"))
FIXED = SampleBuild("4.3.0-0.nightly-2019-11-19-120000", "1.16.2", (*_MENDED_EARLY, "Widget"))
