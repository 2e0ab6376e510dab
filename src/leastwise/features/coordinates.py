"""Which two columns are the coordinates of a place."""

import re
from typing import NamedTuple

import numpy as np

from leastwise.features.step import Columns
from leastwise.features.values import varying_columns
from leastwise.runtime.arrays import Array
from leastwise.table.columns.schema import NUMBER

_MOST_LATITUDE, _MOST_LONGITUDE = 90, 360
_NEAR_A_LINE = 0.9  # as a correlation
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*|\d+")
_LATITUDES = {"lat", "lati", "latitude", "latitud"}
_LONGITUDES = {"lon", "long", "lng", "longi", "longitude", "longitud"}
_NORTHINGS = {"y", "north", "northing", "ycoord"}
_EASTINGS = {"x", "east", "easting", "xcoord"}


class Coordinates(NamedTuple):
    north: int
    east: int
    in_degrees: bool


def find_coordinates(table: Columns) -> list[Coordinates]:
    """By their names, which must differ in nothing else: `pickup_lat` goes with `pickup_lon`."""
    free = table.free(NUMBER)
    words = {column: _words(table.columns[column].name) for column in free[varying_columns(table)[free]].tolist()}
    found = []
    for norths, easts in ((_LATITUDES, _LONGITUDES), (_NORTHINGS, _EASTINGS)):
        east_by_rest = _by_other_words(words, easts)
        for rest, north in _by_other_words(words, norths).items():
            if rest in east_by_rest:
                east = east_by_rest[rest]
                in_degrees = norths is _LATITUDES and _can_be_degrees(table, north, east)
                if in_degrees or _span_an_area(table.values[:, [north, east]]):
                    found.append(Coordinates(north=north, east=east, in_degrees=in_degrees))
    return found


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _by_other_words(words: dict[int, list[str]], marks: set[str]) -> dict[tuple[str, ...], int]:
    """The columns whose names have one of the marks."""
    return {tuple(word for word in own if word not in marks): column for column, own in words.items() if marks & {*own}}


def _span_an_area(points: Array) -> bool:
    """An object's length and width are also called x and y, but they lie near a line."""
    points = points[~np.isnan(points).any(axis=1)]
    if len(points) < 2:
        return False
    (north_variance, covariance), (_, east_variance) = np.cov(points.T)
    return bool(abs(covariance) < _NEAR_A_LINE * np.sqrt(north_variance) * np.sqrt(east_variance))


def _can_be_degrees(table: Columns, north: int, east: int) -> bool:
    sizes = np.maximum(-table.ranges.low, table.ranges.high)
    return bool(sizes[north] <= _MOST_LATITUDE and sizes[east] <= _MOST_LONGITUDE)
