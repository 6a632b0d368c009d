"""Makes the trunk of a new bank, from the settings and from its first task's images."""

from expertbank import progress
from expertbank.bank.trunk.trunk import Trunk
from expertbank.settings import DEFAULT_TRUNKS, SCAN_TRUNK, THUMBNAIL_TRUNK, TrunkSettings

LARGEST_THUMBNAIL = 64


def new_trunk(asked: TrunkSettings, side: int, subject: str = "The bank") -> Trunk:
    """Return the trunk for a bank whose first task has images about `side` pixels across."""
    name, reason = _choose(asked, side)
    progress.announce(f"{subject} will use the pretrained network {name}, {reason}")
    # What int8 costs in accuracy has been measured for the default trunks alone.
    is_default = name in (*DEFAULT_TRUNKS, THUMBNAIL_TRUNK.partition(".")[0])
    precision = asked.precision or ("int8" if is_default else "float32")
    return Trunk.pretrained(name, asked.weights, precision)


def advise_on(trunk: Trunk, side: int) -> None:
    """Say so if a task of real scans joins a bank whose trunk was chosen for thumbnails."""
    if trunk.name == THUMBNAIL_TRUNK and side > LARGEST_THUMBNAIL:
        progress.announce(
            f"This bank uses the pretrained network {trunk.name}. A new bank, with --bank NAME, "
            f"would get {SCAN_TRUNK}, which is more accurate on images of this size"
        )


def _choose(asked: TrunkSettings, side: int) -> tuple[str, str]:
    if asked.name:
        return asked.name, "as the settings ask"
    if asked.weights:
        from expertbank.bank import networks

        name = SCAN_TRUNK if networks.holds_transformer(asked.weights) else THUMBNAIL_TRUNK
        return name, "going by the weights file"
    if side <= LARGEST_THUMBNAIL:
        return THUMBNAIL_TRUNK, f"as the images are thumbnails of {side} px"
    return SCAN_TRUNK, f"as the images measure over {LARGEST_THUMBNAIL} px"
