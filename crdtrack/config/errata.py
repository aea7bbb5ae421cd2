"""The `errata` section."""

from crdtrack.config.section import Section


class ErrataConfig(Section):
    pass
