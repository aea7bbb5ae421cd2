"""Reading a stream's `against` build."""

from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.sources import access_for
from crdtrack.jobs.unpack import unpack
from crdtrack.model.builds import Stream
from crdtrack.model.errors import BadInput, CrdtrackError
from crdtrack.model.history import Purpose
from crdtrack.rules import common_rules
from crdtrack.service import Service
from crdtrack.sources.targets import read_target
from crdtrack.store.builds import add_outside_build
from crdtrack.store.streams import set_against


def read_against(service: Service, settings: StreamConfig, stream: Stream) -> None:
    """Once for each value of the setting, so that it is fixed even if its tag moves."""
    if settings.against is None:
        with service.database.write() as tx:
            set_against(tx, stream, None, None)
        return
    try:
        manifests = read_target(settings.against, access_for(service.config, settings))
        unpacked = unpack(service, manifests, settings.kubernetes)
        if not any(entry.purpose is Purpose.SHIPPED for entry in unpacked.entries):
            raise BadInput(f"there is no CRD in {settings.against} to compare with")
    except CrdtrackError as error:
        raise type(error)(f"against: {error}") from error
    with service.database.read() as tx:
        rules = common_rules(tx)
    judged = unpacked.judge(service, rules)
    with service.database.write() as tx:
        build_id = add_outside_build(
            tx, settings.against, service.now(), unpacked.save(service, tx, judged)
        )
        set_against(tx, stream, settings.against, build_id)
