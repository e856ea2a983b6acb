"""A few normal distributions that between them cover a density, with its modes and ridges."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from refprior.arrays import Array
from refprior.density.chart import Chart
from refprior.density.quantity.field import Field, Nodes

_POINTS = 3000  # that the mixture is fitted to
_SIZES = (2, 3, 4, 6, 9, 14, 20, 30)  # the numbers of parts that are tried after one
_STEPS = 15  # of expectation and maximisation, at each size
_GOOD_ENOUGH = 1.5  # a mismatch that more parts would not repay; a normal density has 1.15
_PRICE = 0.35  # lines shared among K parts err about K^0.35 times as much
_THINNEST = 0.03  # of the width that a part's mass and density imply: a part cannot collapse on a row of nodes
_SHELLS = 14  # around a pole, down to 4e-9 standard deviations
_SHELL_RATIO = 4.0
_SHELL_HEIGHT = 30.0  # of a shell's part over the next larger, so that it gives way 2.6 deviations out
_FOCUS_HEIGHT = 1e6  # of a part over those around it, so that it gives way 5.3 deviations out
DEGREES = 4  # of the Student tails that judge a mixture, as the lines are spread by such tails


class Mixture(NamedTuple):
    """The parts' masses, their centres in u, and square roots of their covariances."""

    weights: Array
    centres: Array
    roots: Array

    def _distances(self, u: Array) -> Array:
        """The squared standard distance from each part to each row."""
        inverses = np.linalg.inv(self.roots)
        standard = ((u - centre) @ inverse.T for centre, inverse in zip(self.centres, inverses, strict=True))
        return np.array([np.einsum("ij,ij->i", z, z) for z in standard])

    def _log_heights(self) -> Array:
        return (np.log(self.weights) - np.linalg.slogdet(self.roots)[1])[:, None]

    def shares(self, u: Array) -> Array:
        """The share of each part in each row of u. They are smooth, and sum to 1."""
        if len(self.weights) == 1:
            return np.ones((1, len(u)))
        return softmax(self._log_heights() - self._distances(u) / 2, axis=0)

    def log_student(self, u: Array) -> Array:
        """The log density at rows of u, were each part a Student's t."""
        size = u.shape[1]
        power = (DEGREES + size) / 2
        constant = gammaln(power) - gammaln(DEGREES / 2) - size / 2 * np.log(DEGREES * np.pi)
        return constant + logsumexp(self._log_heights() - power * np.log1p(self._distances(u) / DEGREES), axis=0)


class _Sample(NamedTuple):
    u: Array
    masses: Array
    log_density: Array

    def shortfalls(self, mixture: Mixture) -> Array:
        """The terms of E[p / q], which is 1 plus the variance of the weights that the mixture q would need."""
        return self.masses * np.exp(self.log_density - mixture.log_student(self.u))


def cover(field: Field) -> Mixture:
    """The mixture whose parts, each with lines of its own, would sum the field's density at the least cost."""
    return cover_nodes(field.chart, field.sampled, _POINTS)


def cover_nodes(chart: Chart, nodes: Nodes, points: int) -> Mixture:
    """The same for the region that some ``nodes`` fill, fitted to about ``points`` of them."""
    rng = np.random.default_rng(0)
    sample = _sample(chart, nodes, points, rng)
    mixture = Mixture(np.ones(1), nodes.centre[None], nodes.spread[None])
    spread = mixture.roots[0]
    best = mixture
    least = mismatch = sample.shortfalls(mixture).sum()
    for parts in _SIZES:
        if mismatch < _GOOD_ENOUGH or least < parts**_PRICE:
            break
        while len(mixture.weights) < parts:
            mixture = _with_another_part(mixture, sample, rng)
        for _ in range(_STEPS):
            mixture = _refitted(mixture, sample, spread)
        mismatch = sample.shortfalls(mixture).sum()
        if mismatch * parts**_PRICE < least:
            best = mixture
            least = mismatch * parts**_PRICE
    return best


def above(parts: Mixture, others: Mixture) -> Mixture:
    """``parts``, with weights that let each take its own neighbourhood from ``others``."""
    log_heights = logsumexp(others._log_heights() - others._distances(parts.centres) / 2, axis=0)
    return parts._replace(weights=_FOCUS_HEIGHT * np.exp(log_heights + np.linalg.slogdet(parts.roots)[1]))


def nested_about(field: Field, u: Array, normals: Array) -> Mixture:
    """Ever smaller parts around a pole, each of which takes the shell at its own distance from it.

    Args:
        field: Whose spread gives the standard coordinates.
        u: A point of the pole.
        normals: Orthonormal rows in those coordinates, across the pole.
    """
    across = normals.T @ normals
    along = np.eye(len(u)) - across
    centre = u + field.spread @ along @ np.linalg.solve(field.spread, field.centre - u)
    depths = np.arange(1, _SHELLS + 1)
    scales = _SHELL_RATIO**-depths
    roots = field.spread @ (along + scales[:, None, None] * across)
    return Mixture(_SHELL_HEIGHT**depths * scales ** len(normals), np.tile(centre, (_SHELLS, 1)), roots)


def _sample(chart: Chart, nodes: Nodes, points: int, rng: np.random.Generator) -> _Sample:
    """Some of the nodes, drawn by the root of their mass so that a light mode is among them."""
    chances = np.sqrt(nodes.masses)
    ladder = chances.cumsum()
    draws = ladder.searchsorted((np.arange(points) + rng.random()) / points * ladder[-1])
    picks, counts = np.unique(draws, return_counts=True)
    masses = counts * chances[picks]
    log_density = chart.log_density(nodes.u[picks]) - np.log(nodes.masses.sum())
    return _Sample(nodes.u[picks], masses / masses.sum(), log_density)


def _with_another_part(mixture: Mixture, sample: _Sample, rng: np.random.Generator) -> Mixture:
    """Start a part where the mixture falls short, at half the size of the part that is nearest."""
    shortfalls = sample.shortfalls(mixture)
    centre = rng.choice(sample.u, size=1, p=shortfalls / shortfalls.sum())
    nearest = mixture.shares(centre).argmax()
    weights = np.append(mixture.weights, mixture.weights[nearest] / 2)
    roots = np.concatenate([mixture.roots, mixture.roots[[nearest]] / 2])
    return Mixture(weights / weights.sum(), np.concatenate([mixture.centres, centre]), roots)


def _refitted(mixture: Mixture, sample: _Sample, spread: Array) -> Mixture:
    """One step of expectation and maximisation. A part that has lost all its mass is dropped."""
    size = len(spread)
    masses = mixture.shares(sample.u) * sample.masses
    masses = masses[masses.sum(1) > np.finfo(float).eps]
    weights = masses.sum(1)
    shares = masses / weights[:, None]
    centres = shares @ sample.u
    offsets = (sample.u - centres[:, None]) * np.sqrt(shares)[..., None]
    heights = shares @ np.exp(sample.log_density) * abs(np.linalg.det(spread))
    widths = (weights / np.maximum(heights, weights)) ** (1 / size)
    floors = _THINNEST * widths[:, None, None] * spread.T
    roots = np.linalg.qr(np.concatenate([offsets, floors], axis=1), mode="r")
    return Mixture(weights, centres, np.asarray(roots).mT)
