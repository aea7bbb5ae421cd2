"""The `web` section."""

from crdtrack.config.section import Section


class WebConfig(Section):
    pass
