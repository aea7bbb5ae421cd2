"""The `errata` section."""

from crdtrack.config.section import Section


class ErrataConfig(Section):
    flaw_products: tuple[str, ...] = ("Security Response",)
    attachable: tuple[str, ...] = ("MODIFIED",)
    """The statuses before ON_QA in which a bug is found for an advisory."""
