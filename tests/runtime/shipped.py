"""Whatever is shipped, as test cases."""

from stegokit import Key
from stegokit.bench.sample import sample_cover
from stegokit.bench.workload import Workload, usual_options
from stegokit.registry import model_folder, model_names
from stegokit.runtime.bundle import Bundle
from stegokit.runtime.precision import offered_precisions

BUNDLES = {name: Bundle.open(model_folder(name)) for name in model_names()}
OFFERED = [(name, precision) for name, bundle in BUNDLES.items() for precision in offered_precisions(bundle)]
# Models of one architecture have the same graphs, so a check that ignores weights needs only one of them.
_BY_ARCHITECTURE = {
    str(
        [bundle.manifest.training["recipe"].get(field) for field in ("family", "architecture", "keyed")]
    ): name
    for name, bundle in BUNDLES.items()
}
DISTINCT = [(name, precision) for name, precision in OFFERED if name in _BY_ARCHITECTURE.values()]


def assert_messages_cross(first, second, count=1):
    side = 256 if first.bundle.manifest.family == "robust" else 96
    key, cover = Key(bytes(range(32))), sample_cover((side, side))
    for sender, receiver in [(first, second), (second, first)] * count:
        sent = Workload(sender, usual_options(sender, cover, (96, 64)), key=key)
        assert sent.message
        assert sent.fault(receiver) is None
