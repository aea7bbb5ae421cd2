"""The `backports` section."""

from crdtrack.config.section import Section


class BackportsConfig(Section):
    pass
