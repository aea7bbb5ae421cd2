"""What a check is."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Judgement
from crdtrack.schema.crd import Crd
from crdtrack.schema.payloads import Payload


class Reference(StrEnum):
    """The other side of a check that compares, named as the option that gives it."""

    AGAINST = "against"
    DECLARED = "declared"


class CheckInput(NamedTuple):
    crd: Crd
    kubernetes: KubernetesVersion
    kubernetes_assumed: bool = False
    """Nobody stated the version: it is the default for a plain file. Never true of a build."""
    references: tuple[Crd, ...] = ()
    """Every variant of the CRD of this name on the other side."""
    is_plain_file: bool = True
    """People install it with kubectl. The installer of an image or bundle replaces a whole CRD."""
    neighbours: tuple[Crd, ...] = ()
    """The CRDs that are installed with it and claim one of its names."""
    payload: Payload = Payload()
    """Which feature gates the CRD's build turns on, as far as it says."""


class Check(NamedTuple):
    name: str
    version: int
    """Raise it when any CRD would be judged otherwise, so that stored results are redone."""
    summary: str
    behaviour: Callable[[KubernetesVersion], str]
    """A short key. Kubernetes versions that share it give identical judgements of every CRD."""
    judge: Callable[[CheckInput], Judgement]
    """Pure, and never raises, whatever the CRD holds."""
    reference: Reference | None = None
    judges_absence: bool = False
    """It is also given a placeholder for each CRD that only the reference has."""
    needs_neighbours: bool = False
    """Its judgement also depends on the other CRDs of the target or build."""
    only_crd: str | None = None
    settings: str = ""
    """A key for whatever else configures it, such as an expectation's text."""
