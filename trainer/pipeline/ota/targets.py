"""Which sites a command is for, and which actor each gets."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from heatpilot.shared.actor_file import ACTOR_NAME
from heatpilot.shared.topics import SITE_PATTERN
from heatpilot.shared.validation import UserError

NAME_RULE = "a site's name has 1 to 64 letters, digits, - or _"


def is_site(name: str) -> bool:
    return bool(re.fullmatch(SITE_PATTERN, name))


def named_sites(given: Sequence[str]) -> list[str]:
    """The sites' names. Each text may hold several, apart by commas or spaces."""
    sites = list(dict.fromkeys(" ".join(given).replace(",", " ").split()))
    if given and not sites:
        raise UserError("`site=` is empty; name a site")
    for site in sites:
        if not is_site(site):
            raise UserError(f"`site=` {site!r:.80}: {NAME_RULE}")
    return sites


def actors_for(source: Path, sites: Sequence[str]) -> dict[str, Path]:
    """Each site's actor, from an actor file, a run's folder or a fleet's. `sites` narrows it."""
    single = source / ACTOR_NAME if source.is_dir() else source
    if single.is_file():
        if not sites:
            cure = "for one actor, name its sites with `site=`"
            raise UserError(f"{source}: is no fleet's folder; {cure}")
        return dict.fromkeys(sites, single)
    if not source.is_dir():
        raise UserError(f"{source}: no such file or folder")
    fleet = {path.parent.name: path for path in sorted(source.glob(f"[!.]*/{ACTOR_NAME}"))}
    if not fleet:
        raise UserError(f"{source}: holds no {ACTOR_NAME}, and no <site>/{ACTOR_NAME}")
    if missing := [site for site in sites if site not in fleet]:
        if (source / missing[0]).is_dir():
            cure = "its fleet.csv says why"
        else:
            cure = f"the nearest name is {get_close_matches(missing[0], fleet, 1, 0)[0]}"
        raise UserError(f"{source}: has no released actor for {', '.join(missing[:10])}; {cure}")
    return {site: fleet[site] for site in sites or fleet}


def sites_in(source: Path | None, sites: Sequence[str]) -> list[str]:
    return list(actors_for(source, sites) if source else sites)
