"""Posteriors made of independent likelihoods of one parameter: alone, side by side, or bent into a ridge."""

from typing import Any

import numpy as np

import refprior as rp
from benchmarks.campaigns import likelihoods
from benchmarks.campaigns.likelihoods import LINE, Likelihood, Rng
from benchmarks.campaigns.quantities import (
    LEVELS,
    Problem,
    Quantity,
    of_law,
    of_one,
    of_several,
    pick,
    plus,
    rough_draws,
)


def _draw(rng: Rng, kinds: list[Any]) -> tuple[str, dict[str, Likelihood]]:
    """A label, and a likelihood for each of the parameters a, b, and so on."""
    n = int(pick(rng, [2, 3, 4, 6, 12]))
    label = ", ".join(kind.__name__.replace("_", " ") for kind in kinds)
    return f"{label}, n={n}", {name: kind(rng, n) for name, kind in zip("abcd", kinds, strict=False)}


def _parameter(name: str, part: Likelihood) -> Quantity:
    return of_law(name, name, part.law, part.tail_power)


def alone(rng: Rng) -> Problem:
    """One parameter, in units from 1e-9 to 1e9, and up to a million of them from the origin."""
    label, parts = _draw(rng, [pick(rng, likelihoods.ALL)])
    part = parts["a"]
    unit = pick(rng, [1, 10 ** rng.uniform(-9, 9)])
    origin = unit * pick(rng, [0, 0, 10 ** rng.uniform(0, 6) * rng.choice([-1, 1])])

    def own(a: Any) -> Any:
        return (a - origin) / unit

    model = rp.Model(lambda a: part.family(own(a)), a=tuple(origin + unit * end for end in part.range))
    mean, std = part.law.moments()
    points = origin + unit * part.law.ppf(LEVELS)
    moments = (origin + unit * mean, unit * std)
    parameter = Quantity("a", "a", points, lambda a: part.law.cdf(own(a)), moments, part.tail_power)
    label = f"{label}, in units of {unit:.2g} from {origin:.2g}"
    return Problem(label, model, part.data, "flat", [parameter, of_one(rng, part.law, own)])


def side_by_side(rng: Rng) -> Problem:
    """Two to four independent parameters. Two may both be awkward; of more, one is."""
    count = pick(rng, [2, 2, 2, 3, 4])
    others = likelihoods.ALL if count == 2 else likelihoods.PLAIN
    label, parts = _draw(rng, [pick(rng, likelihoods.ALL), *(pick(rng, others) for _ in range(count - 1))])
    model = rp.Model(
        lambda **point: tuple(part.family(point[name]) for name, part in parts.items()),
        **{name: part.range for name, part in parts.items()},
    )
    quantities = [_parameter(name, part) for name, part in parts.items()]
    quantities.append(of_several(rng, {name: part.law for name, part in parts.items()}))
    return Problem(label, model, tuple(part.data for part in parts.values()), "flat", quantities)


def ridge(rng: Rng) -> Problem:
    """The independent parameters are a and b - bend(a). The map has a unit Jacobian, so a flat prior stays flat."""
    label, parts = _draw(rng, [pick(rng, likelihoods.PLAIN), pick(rng, likelihoods.ON_THE_LINE)])
    along, across = parts.values()
    power = pick(rng, [1, 2])
    centre = along.law.ppf(rng.uniform(0.2, 0.8))
    spread = along.law.moments()[1]
    steepness = 10 ** rng.uniform(0, 3 if power == 1 else 1.3)
    height = steepness * np.ptp(across.law.ppf([0.3, 0.45]))

    def bend(a: Any) -> Any:
        return height * ((a - centre) / spread) ** power

    def unbend(b: np.ndarray) -> list[np.ndarray]:
        reach = spread * np.abs(b / height) ** (1 / power)
        return [centre - reach, centre + reach]

    model = rp.Model(lambda a, b: (along.family(a), across.family(b - bend(a))), a=along.range, b=LINE)
    points = np.quantile(bend(rough_draws(rng, along.law)) + rough_draws(rng, across.law), LEVELS[::2])
    quantities = [
        _parameter("a", along),
        Quantity("b", "b", points, plus(along.law, across.law, bend, unbend)),
        of_law("the height above the ridge", lambda a, b: b - bend(a), across.law, across.tail_power),
    ]
    label = f"a {'straight' if power == 1 else 'curved'} ridge of steepness {steepness:.3g}: {label}"
    return Problem(label, model, (along.data, across.data), "flat", quantities)
