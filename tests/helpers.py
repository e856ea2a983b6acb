"""Models and plain NumPy checks that several test files share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import special

import refprior as rp

ROOT = Path(__file__).parent.parent
DOSES = np.array([-0.86, -0.3, -0.05, 0.73])
SOLVERS = ["newton", "blahut-arimoto", "gradient"]


def coin():
    return rp.Model(rp.Bernoulli, p=(0, 1))


def normal(mu=(-np.inf, np.inf), sigma=(0, np.inf)):
    return rp.Model(rp.Normal, mu=mu, sigma=sigma)


def trinomial():
    return rp.Model(lambda a, b: rp.Categorical([a, b, 1 - a - b]), a=(0, 1), b=lambda a: (0, 1 - a))


def signal(background=3, top=np.inf):
    return rp.Model(lambda s, b: rp.Poisson(s + b), s=(0, top), b=background)


def information_and_gap(weights, matrix):
    divergences = special.rel_entr(matrix, weights @ matrix).sum(1)
    information = weights[weights > 0] @ divergences[weights > 0]
    return information, divergences.max() - information


def python(code, *arguments, **environment):
    """Start code in a process of its own."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def output_of(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out
