"""Seeded inputs for the workloads. Run by itself: inputs.py FILE MEGABYTES writes a GeoJSON file."""
import itertools
import json
import random
import sys
from pathlib import Path

CITIES = ["ALAMEDA", "BERKELEY", "DUBLIN", "FREMONT", "HAYWARD", "LIVERMORE", "OAKLAND", "PLEASANTON"]


def parcel(rng: random.Random, number: int) -> str:
    x, y = -122.3 + rng.random() * 0.6, 37.5 + rng.random() * 0.4
    ring = [
        [round(x + rng.random() / 1e3, 9), round(y + rng.random() / 1e3, 9)]
        for _ in range(rng.randint(4, 12))
    ]
    land, building = rng.randrange(20_000, 600_000), rng.randrange(0, 900_000)
    street = f"{rng.choice(['ELM', 'OAK', 'MAIN', 'PARK'])} {rng.choice(['ST', 'AVE', 'WAY'])}"
    properties = {
        "OBJECTID": number,
        "APN": f"{rng.randrange(999)}-{rng.randrange(9999)}-{rng.randrange(99)}",
        "SitusStreetNumber": str(rng.randrange(1, 9999)),
        "SitusStreetName": street,
        "SitusUnit": None,
        "SitusCity": rng.choice(CITIES),
        "SitusZip": str(rng.randrange(94500, 94720)),
        "Land": land,
        "Imps": building,
        "HOEX": rng.choice([0, 7000]),
        "TotalNetValue": land + building,
        "UseCode": str(rng.randrange(1000, 9900)),
        "MailingAddress": f"{rng.randrange(9999)} {street}",
        "LatestDocumentDate": f"{rng.randrange(1970, 2024)}-{rng.randrange(1, 13):02}-01T00:00:00Z",
    }
    geometry = {"type": "Polygon", "coordinates": [ring + ring[:1]]}
    return json.dumps({"type": "Feature", "properties": properties, "geometry": geometry})


def write_parcels(path: Path, megabytes: float, seed: int = 1) -> None:
    rng = random.Random(seed)
    with path.open("w") as file:
        size = file.write('{"type": "FeatureCollection", "features": [\n' + parcel(rng, 0))
        for number in itertools.takewhile(lambda _: size < megabytes * 1e6, itertools.count(1)):
            size += file.write(",\n" + parcel(rng, number))
        file.write("\n]}\n")


def write_words(path: Path, lines: int) -> None:
    """Lines of twelve made-up words, with Zipf's frequencies."""
    rng = random.Random(2)
    words = ["".join(rng.choices("etaoinshrdlucmfwyp", k=rng.randint(2, 10))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    with path.open("w") as file:
        for _ in range(lines):
            file.write(" ".join(rng.choices(words, cum_weights=weights, k=12)) + "\n")


def write_catalogue(path: Path, items: int) -> None:
    rng = random.Random(3)
    with path.open("w") as file:
        file.write("<catalogue>\n")
        for number in range(items):
            file.write(
                f'<item id="{number}" city="{rng.choice(CITIES)}"><name>Item {number}</name>'
                f"<price>{rng.randrange(1000)}</price></item>\n"
            )
        file.write("</catalogue>\n")


def write_map(path: Path, nodes: int) -> None:
    """OpenStreetMap nodes in no order, in its text format."""
    rng = random.Random(4)
    with path.open("w") as file:
        for number in rng.sample(range(1, 10 * nodes), nodes):
            tags = f"addr:city={rng.choice(CITIES)},addr:housenumber={rng.randrange(9999)}"
            file.write(f"n{number} v1 T{tags} x{rng.uniform(-123, -122):.7f} y{rng.uniform(37, 38):.7f}\n")


def write_drawing(path: Path, shapes: int) -> None:
    rng = random.Random(5)
    with path.open("w") as file:
        file.write('<svg xmlns="http://www.w3.org/2000/svg" width="500" height="500">\n')
        for _ in range(shapes):
            place = f"translate({rng.randrange(500)} {rng.randrange(500)})"
            corners = " ".join(str(rng.randrange(12)) for _ in range(8))
            colour = f"#{rng.randrange(1 << 24):06x}"
            file.write(f'<g transform="{place}"><path d="M {corners} z" style="fill: {colour}"/></g>\n')
        file.write("</svg>\n")


def write_styles(path: Path, rules: int) -> None:
    path.write_text(
        f"@for $n from 1 through {rules} {{ .item-#{{$n}} {{ width: $n * 2px;"
        " &:hover a { color: lighten(#345, $n % 50); } } }\n"
    )


if __name__ == "__main__":
    write_parcels(Path(sys.argv[1]), float(sys.argv[2]))
