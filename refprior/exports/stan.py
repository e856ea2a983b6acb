"""A prior as a complete Stan program, to which the user adds the likelihood."""

import re
from functools import reduce
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from refprior.arrays import Array
from refprior.exports.log_table import HEADROOM
from refprior.exports.spec import Tabulated
from refprior.quadrature.axis import Axis
from refprior.quadrature.table import BASIS, DEGREE

_RESERVED = frozenset(
    [
        "array",
        "auto",
        "break",
        "cholesky_factor_corr",
        "cholesky_factor_cov",
        "column_stochastic_matrix",
        "complex",
        "complex_matrix",
        "complex_row_vector",
        "complex_vector",
        "continue",
        "corr_matrix",
        "cov_matrix",
        "data",
        "else",
        "export",
        "extern",
        "false",
        "fatal_error",
        "for",
        "functions",
        "generated",
        "if",
        "implements",
        "in",
        "int",
        "jacobian",
        "lower",
        "matrix",
        "model",
        "multiplier",
        "offset",
        "ordered",
        "parameters",
        "positive_ordered",
        "print",
        "profile",
        "quantities",
        "real",
        "reject",
        "repeat",
        "return",
        "row_stochastic_matrix",
        "row_vector",
        "simplex",
        "static",
        "struct",
        "sum_to_zero_matrix",
        "sum_to_zero_vector",
        "target",
        "then",
        "transformed",
        "true",
        "truncate",
        "tuple",
        "typedef",
        "unit_vector",
        "until",
        "upper",
        "var",
        "vector",
        "void",
        "while",
    ]
)


class StanProgram(NamedTuple):
    code: str
    data: dict[str, Any]  # plain lists and numbers, ready for JSON
    names: dict[str, str]  # what each parameter is called in the code


def _identifiers(names: list[str], prefix: str) -> dict[str, str]:
    """Each name itself if Stan allows it, else the nearest thing that it allows."""
    chosen: dict[str, str] = {}
    for name in names:
        word = re.sub(r"_+$", "_", re.sub(r"[^A-Za-z0-9_]", "_", name))
        word = word if word[:1].isalpha() and not word.startswith(f"{prefix}_") else f"p_{word}"
        while word in _RESERVED or word in chosen.values() or (word != name and word in names) or word.endswith("__"):
            word += "1" if word.endswith("_") else "_"
        chosen[name] = word
    return chosen


def _extreme(function: str, planes: list[list[float]], names: list[str]) -> str:
    terms = [
        " + ".join([repr(p[-1] + 0.0), *(f"({a!r}) * {v}" for a, v in zip(p[:-1], names, strict=False) if a)])
        for p in planes
    ]
    return reduce(lambda first, second: f"{function}({first}, {second})", terms) if terms else ""


def _ends(spec: Tabulated, k: int, names: list[str]) -> list[str]:
    """Expressions for the two ends of a range; empty where infinite."""
    if spec.names[k] in spec.bounds:
        return [
            _extreme(function, side, names) for function, side in zip(("fmax", "fmin"), spec.planes(k), strict=True)
        ]
    return [repr(float(end)) if isfinite(end) else "" for end in (spec.axes[k].low, spec.axes[k].high)]


def _coordinate(axis: Axis, x: str, low: str, high: str) -> tuple[str, str]:
    """y, and log dθ/dy."""
    above, below = f"log({x} - ({low}))", f"log(({high}) - {x})"
    if low and high:
        return f"{above} - {below}", f"{above} + {below} - log(({high}) - ({low}))"
    if low or high:
        return (above, above) if low else (f"-{below}", below)
    offset = f"{x} - ({float(axis.centre)!r})"
    return f"asinh(({offset}) / {float(axis.scale)!r})", f"log(hypot({offset}, {float(axis.scale)!r}))"


def _declaration(spec: Tabulated, k: int, words: list[str]) -> str:
    """Stan starts within 2 of 0, so a parameter with no bounds is shifted and scaled to where its mass is."""
    ends = zip(("lower", "upper"), _ends(spec, k, words), strict=True)
    settings = ", ".join(f"{side}=({end})" for side, end in ends if end)
    if not settings:
        axis, centre = spec.axes[k], spec.shift[k]
        spread = np.linalg.norm(np.linalg.inv(spec.whitening)[k]) * np.exp(axis.log_slope(centre))
        settings = f"offset=({float(axis.value(centre))!r}), multiplier={float(spread)!r}"
    return f"  real<{settings}> {words[k]};"


def smooth_program(spec: Tabulated, order: list[str], name: str) -> StanProgram:
    (name,) = _identifiers([name], "").values()
    words, size = _identifiers(spec.names, name), len(order)
    inner = [f"theta[{order.index(key) + 1}]" for key in spec.names]
    pairs = [_coordinate(axis, inner[k], *_ends(spec, k, inner)) for k, axis in enumerate(spec.axes)]
    declarations = [_declaration(spec, k, list(words.values())) for k in range(size)]
    table = spec.table.table
    blocks = [spec.shift, spec.whitening.T, BASIS.T, spec.table.slopes, *table.edges, table.values]
    numbers = np.concatenate([np.ravel(block) for block in blocks])
    code = f"""functions {{
  // The log density of theta = [{", ".join(words[key] for key in order)}]'. The table holds piecewise polynomials in
  // unbounded coordinates, each kept from rising far above its nodes, and a slope for beyond each end.
  real {name}_lpdf(vector theta, data vector table) {{
    int D = {size};
    int K = {DEGREE + 1};
    array[D] int panels = {{{", ".join(str(len(edges) - 1) for edges in table.edges)}}};
    vector[D] y = [{", ".join(y for y, _ in pairs)}]';
    vector[D] u = to_matrix(segment(table, D + 1, D * D), D, D) * (y - head(table, D));
    int slopes = D + D * D + K * K;
    int at = slopes + 2 * D;
    real beyond = 0;
    array[{(DEGREE + 1) ** size}] int index = rep_array(0, {(DEGREE + 1) ** size});
    vector[{(DEGREE + 1) ** size}] share = rep_vector(1, {(DEGREE + 1) ** size});
    int count = 1;
    for (d in 1:D) {{
      real nearest = u[d];
      if (u[d] < table[at + 1]) nearest = table[at + 1];
      if (u[d] > table[at + panels[d] + 1]) nearest = table[at + panels[d] + 1];
      beyond += (u[d] < nearest ? -table[slopes + d] : table[slopes + D + d]) * (u[d] - nearest);
      int panel = 1;
      while (panel < panels[d] && nearest > table[at + panel + 1]) panel += 1;
      real t = 2 * (nearest - table[at + panel]) / (table[at + panel + 1] - table[at + panel]) - 1;
      row_vector[K] powers = rep_row_vector(1, K);
      for (k in 1:(K - 1)) powers[k + 1] = powers[k] * t;
      row_vector[K] weights = powers * to_matrix(segment(table, D + D * D + 1, K * K), K, K);
      array[count] int old_index = index[1:count];
      vector[count] old_share = share[1:count];
      for (i in 1:count) {{
        for (k in 1:K) {{
          index[(i - 1) * K + k] = old_index[i] * (panels[d] * (K - 1) + 1) + (panel - 1) * (K - 1) + k - 1;
          share[(i - 1) * K + k] = old_share[i] * weights[k];
        }}
      }}
      count *= K;
      at += panels[d] + 1;
    }}
    for (i in 1:count) index[i] += at + 1;
    real inside = fmin(dot_product(share, table[index]), max(table[index]) + {HEADROOM!r});
    return inside + beyond - ({" + ".join(slope for _, slope in pairs)});
  }}
}}
data {{
  vector[{len(numbers)}] {name}_table;
}}
parameters {{
{chr(10).join(declarations)}
}}
model {{
  target += {name}_lpdf([{", ".join(words[key] for key in order)}]' | {name}_table);
}}
"""
    return StanProgram(code, {f"{name}_table": numbers.tolist()}, words)


def atom_program(points: dict[str, Array], weights: Array, name: str) -> StanProgram:
    """Stan has no discrete parameters, so the program sums over the atoms."""
    (name,) = _identifiers([name], "").values()
    words, count = _identifiers(list(points), name), len(weights)
    code = f"""data {{
  simplex[{count}] {name}_weights;
{chr(10).join(f"  vector[{count}] {word};" for word in words.values())}
}}
transformed parameters {{
  // Add to entry k the log likelihood at atom k.
  vector[{count}] {name}_terms = log({name}_weights);
}}
model {{
  target += log_sum_exp({name}_terms);
}}
generated quantities {{
  int {name}_atom = categorical_rng(softmax({name}_terms));
}}
"""
    data = {f"{name}_weights": weights.tolist()} | {words[key]: values.tolist() for key, values in points.items()}
    return StanProgram(code, data, words)
