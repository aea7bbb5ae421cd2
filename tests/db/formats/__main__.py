from pathlib import Path
from tempfile import TemporaryDirectory

from tests.db.formats import FOLDER, save
from tests.support.world import running_world

with TemporaryDirectory(prefix="crdtrack-") as folder, running_world(Path(folder)) as world:
    print(save(world, FOLDER))
