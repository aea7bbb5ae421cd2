"""What a check is."""

from collections.abc import Callable
from dataclasses import dataclass

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Judgement
from crdtrack.schema.crd import Crd


@dataclass(frozen=True)
class CheckInput:
    crd: Crd
    kubernetes: KubernetesVersion
    kubernetes_assumed: bool = False
    """Nobody stated the version: it is the default for a plain file. Never true of a build."""


@dataclass(frozen=True)
class Check:
    name: str
    version: int
    """Raise it when any CRD would be judged otherwise, so that stored results are redone."""
    summary: str
    behaviour: Callable[[KubernetesVersion], str]
    """A short key. Kubernetes versions that share it give identical judgements of every CRD."""
    judge: Callable[[CheckInput], Judgement]
    """Pure, and never raises, whatever the CRD holds."""
