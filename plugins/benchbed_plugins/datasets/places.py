"""Turning free-text locations into a few categories, mostly countries."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_OTHER_NAMES = {
    "united states": "usa, us, america, united states of america, alabama, alaska, arizona, "
    "arkansas, california, colorado, connecticut, delaware, florida, georgia, hawaii, idaho, "
    "illinois, indiana, iowa, kansas, kentucky, louisiana, maine, maryland, massachusetts, "
    "michigan, minnesota, mississippi, missouri, montana, nebraska, nevada, new hampshire, "
    "new jersey, new mexico, new york, north carolina, north dakota, ohio, oklahoma, oregon, "
    "pennsylvania, rhode island, south carolina, south dakota, tennessee, texas, utah, vermont, "
    "virginia, washington, west virginia, wisconsin, wyoming, az, ca, fl, ga, il, nc, nj, ny, "
    "nyc, oh, tx, va, wa, chicago, los angeles, seattle",
    "united kingdom": "uk, england, scotland, wales, northern ireland, great britain, london",
    "canada": "alberta, british columbia, ontario, quebec, montreal, toronto, vancouver",
    "australia": "brisbane, melbourne, sydney, new south wales, queensland",
    "brazil": "brasil, sao paulo, rio de janeiro",
    "germany": "deutschland, berlin",
    "poland": "polska, warsaw, warszawa",
    "russia": "russian federation, россия, moscow, москва, saint petersburg",
    "netherlands": "nederland, holland",
    "spain": "espana",
    "italy": "italia",
    "sweden": "sverige",
    "finland": "suomi",
    "france": "paris",
    "philippines": "manila",
}
_COUNTRY = {
    name: country
    for country, names in _OTHER_NAMES.items()
    for name in (country, *names.split(", "))
}


def coarse_places(locations: Iterable[str], most: int) -> list[str]:
    """Each location's country where it is one of the `most` common; else `other`, or `""`."""
    places = [_widest_place(location) for location in locations]
    counts = Counter(filter(None, places))
    common = sorted((place for place in counts if counts[place] > 1), key=lambda p: (-counts[p], p))
    kept = {"", *common[:most]}
    return [place if place in kept else "other" for place in places]


def _widest_place(location: str) -> str:
    text = re.sub(r"[\u0300-\u036f.]|\bthe ", "", unicodedata.normalize("NFKD", location.lower()))
    parts = [" ".join(re.findall(r"[^\W\d_]+", part)) for part in re.split(r"[,/(]| - ", text)]
    parts = [part for part in parts if part]
    known = (_COUNTRY[part] for part in reversed(parts) if part in _COUNTRY)
    return next(known, parts[-1] if parts else "")
