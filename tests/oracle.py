"""The answers for a model of one parameter, by plain quadrature in NumPy and SciPy."""

from functools import cached_property

import numpy as np
from scipy import special

PANELS = 40  # of the parameter's range
LEVELS = special.expit(np.linspace(-27, 27, 109))  # the outcomes' panels end at these quantiles
STEP = 1e-5  # of the score's central difference


def gauss(edges, order=6):
    """Nodes and weights over the panels between the edges."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


class Oracle:
    def __init__(self, case):
        self.case = case
        self.discrete = hasattr(case.law(case.ends[0]), "pmf")
        self.observed = case.statistic(case.data)

    def likelihood(self, t, x):
        """The density or mass, with a row for each t and a column for each x."""
        law, limit = self.case.law(np.asarray(t, dtype=float)[:, None]), self.case.above
        if self.discrete:
            return np.where(x < limit, law.pmf(x), law.sf(limit - 1))
        return np.where(x < limit, law.pdf(x), law.sf(limit))

    def outcomes(self, t=()):
        """Nodes and weights for one observation, with a cut wherever the support at one of ``t`` ends."""
        quantiles = self.case.law(np.array(self.case.ends)[:, None]).ppf(LEVELS)
        limit = self.case.above
        if self.discrete:
            x = np.arange(min(quantiles.max(), limit) + 1)
            return x, np.ones(len(x))
        cuts = self.case.law(np.asarray(t)).support()[1] if self.case.irregular else []
        x, weights = gauss(np.unique(np.minimum(np.append(quantiles, cuts), limit)))
        return (x, weights) if np.isinf(limit) else (np.append(x, limit), np.append(weights, 1))

    def divergences(self, t, points, weights):
        """D at each t, from one observation's marginal under a prior."""
        x, widths = self.outcomes(np.append(t, points))
        return special.rel_entr(self.likelihood(t, x), weights @ self.likelihood(points, x)) @ widths

    def information(self, points, weights):
        return weights @ self.divergences(points, points, weights)

    def _unnormalised_prior(self, t):
        if self.case.irregular:
            return self.case.irregular(t)
        x, widths = self.outcomes()
        slopes = (self.likelihood(t + STEP, x) ** 0.5 - self.likelihood(t - STEP, x) ** 0.5) / STEP
        return np.sqrt(slopes**2 @ widths)

    @cached_property
    def _prior(self):
        series = np.polynomial.Chebyshev.interpolate(self._unnormalised_prior, 40, self.case.ends)
        return series / series.integ(lbnd=self.case.ends[0])(self.case.ends[1])

    def prior_density(self, t):
        """Of the reference prior, which for a regular model is Jeffreys'."""
        return self._prior(t)

    def prior_rule(self, *cuts):
        """Nodes and masses of that prior, on panels that the cuts part."""
        edges = np.append(np.linspace(*self.case.ends, PANELS + 1), np.clip(cuts, *self.case.ends))
        t, widths = gauss(np.unique(edges))
        return t, widths * self._prior(t)

    def posterior_cdf(self, at):
        t, masses = self.prior_rule(*at, *self.observed)
        masses = masses * self.likelihood(t, self.observed).prod(1)
        return (t < np.asarray(at)[:, None]) @ masses / masses.sum()

    def coverage(self, truth, level):
        """Of the central interval from one observation."""
        if self.discrete:
            x = self.outcomes()[0]
            chances = self.likelihood([truth], x)[0]
        else:
            x = np.minimum(self.case.law(truth).ppf((np.arange(2000) + 0.5) / 2000), self.case.above)
            chances = np.full(len(x), 1 / len(x))
        t, masses = self.prior_rule(truth)
        joint = masses[:, None] * self.likelihood(t, x)
        below = joint[t < truth].sum(0) / joint.sum(0)
        return chances @ (np.abs(below - 0.5) <= level / 2)
