"""The `operations` section."""

from crdtrack.config.section import Section


class OperationsConfig(Section):
    pass
