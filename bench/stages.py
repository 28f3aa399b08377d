"""Where a call's time goes."""

import cProfile
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import CodeType

_LEAST_SHARE = 0.02


def time_by_stage(call: Callable[[], object]) -> dict[str, float]:
    """Each SDK module's share of the call, with the libraries that it calls. The engine's is `graphs`.

    Only the calling thread is watched, and watching makes pure Python look somewhat dearer than it is.
    """
    profile, seconds = cProfile.Profile(builtins=False), Counter[str]()
    profile.runcall(call)
    runtime, sdk = (
        Path(str(import_module(name).__file__)).parent for name in ("stegokit.runtime", "stegokit")
    )

    def stage_of(code: CodeType | str) -> str | None:
        file = Path(code.co_filename if isinstance(code, CodeType) else "")
        if runtime in file.parents:
            return "graphs"
        return ".".join(file.relative_to(sdk).with_suffix("").parts) if sdk in file.parents else None

    for entry in profile.getstats():
        if stage := stage_of(entry.code):
            in_libraries = sum(each.totaltime for each in entry.calls or () if not stage_of(each.code))
            seconds[stage] += round(1e9 * (entry.inlinetime + in_libraries))
    shares = {stage: count / seconds.total() for stage, count in seconds.most_common()}
    return {stage: round(share, 2) for stage, share in shares.items() if share >= _LEAST_SHARE}
