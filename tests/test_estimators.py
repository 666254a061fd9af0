"""Against closed forms for normal distributions, and against brute force."""

import numpy as np
import pytest
from scipy import integrate, special, stats
from scipy.spatial.distance import cdist

from itk_hdmi import InputError
from itk_hdmi import estimators as est

N = 20_000
RHO = 0.75
COVARIANCE = np.array([[1, RHO], [RHO, 1]])
MI = -0.5 * np.log(1 - RHO**2)


def normal(covariance, count=N, seed=0):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(len(covariance)), covariance, count)


def normal_entropy(covariance, alpha=1):
    order = 1 if alpha == 1 else np.log(alpha) / (alpha - 1)
    return 0.5 * (np.log(np.linalg.det(2 * np.pi * np.atleast_2d(covariance))) + len(covariance) * order)


def normal_renyi_divergence(first, second, alpha):
    """Between normals of mean 0 and these covariances."""
    logs = [np.log(np.linalg.det(matrix)) for matrix in (alpha * second + (1 - alpha) * first, first, second)]
    return (logs[0] - (1 - alpha) * logs[1] - alpha * logs[2]) / (2 * (1 - alpha))


X, Y = normal(COVARIANCE).T
SCALED = np.array([[4, 1.5], [1.5, 9]])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": 1},
        {"k": 9, "norm": np.inf},
        {"accuracy": 1e-3},
        {"batch_size": 1000},
        {"method": "histogram", "bins": 24},
    ],
)
def test_shannon_entropy(options):
    assert est.entropy(normal(SCALED), **options) == pytest.approx(normal_entropy(SCALED), abs=0.04)


def test_parzen_entropy():
    assert est.entropy(normal(SCALED, 3000), method="parzen") == pytest.approx(normal_entropy(SCALED), abs=0.05)


def test_the_epsilon_rule_by_brute_force():
    """Kybic's (1.7): a point with a neighbour within ε counts as log(ε^d / its multiplicity)."""
    points = np.random.default_rng(0).integers(0, 12, (300, 2)).astype(float)
    distances = cdist(points, points, "chebyshev")
    nearest, copies = np.sort(distances)[:, 1], (distances == 0).sum(axis=1)
    terms = np.where(nearest < 0.5, 2 * np.log(0.5) - np.log(copies), 2 * np.log(np.maximum(nearest, 0.5)))
    expected = terms.mean() + np.log(4 * 299) + np.euler_gamma
    assert est.entropy(points, k=1, norm=np.inf, accuracy=0.5) == pytest.approx(expected)


def test_joint_and_conditional_entropy():
    assert est.joint_entropy(X, 3 * Y) == pytest.approx(normal_entropy(COVARIANCE) + np.log(3), abs=0.03)
    assert est.conditional_entropy(X, 3 * Y) == pytest.approx(normal_entropy([[1 - RHO**2]]), abs=0.03)


@pytest.mark.parametrize(("method", "alpha"), [("knn", 0.7), ("knn", 1.6), ("graph", 0.8), ("mst", 0.8)])
def test_renyi_and_tsallis_entropy(method, alpha):
    truth = normal_entropy(SCALED, alpha)
    assert est.renyi_entropy(normal(SCALED), alpha, method=method) == pytest.approx(truth, abs=0.05)
    tsallis = (1 - np.exp((1 - alpha) * truth)) / (alpha - 1)
    assert est.tsallis_entropy(normal(SCALED), alpha, method=method) == pytest.approx(tsallis, rel=0.02)


P, Q = stats.norm(0, 1), stats.norm(0.8, 1.3)
FROM_P, FROM_Q = P.rvs(N, random_state=1), Q.rvs(N * 3 // 2, random_state=2)


def integral(function):
    return integrate.quad(lambda x: function(P.pdf(x), Q.pdf(x)), -12, 14)[0]


def test_divergences():
    forward, backward = integral(lambda p, q: p * np.log(p / q)), integral(lambda p, q: q * np.log(q / p))
    overlap = integral(lambda p, q: p**0.7 * q**0.3)
    assert est.divergence(FROM_P, FROM_Q) == pytest.approx(forward, abs=0.02)
    assert est.symmetric_divergence(FROM_P, FROM_Q) == pytest.approx((forward + backward) / 2, abs=0.04)
    assert est.renyi_divergence(FROM_P, FROM_Q, 0.7) == pytest.approx(np.log(overlap) / -0.3, abs=0.02)
    assert est.chernoff_divergence(FROM_P, FROM_Q, 0.7) == pytest.approx((overlap - 1) / -0.3, abs=0.02)


@pytest.mark.parametrize("method", ["knn", "graph", "mst"])
def test_jensen_difference(method):
    def entropy(weight):
        return np.log(integral(lambda p, q: (weight * p + (1 - weight) * q) ** 0.8)) / 0.2

    truth = entropy(0.4) - 0.4 * entropy(1) - 0.6 * entropy(0)
    assert est.jensen_difference(FROM_P, FROM_Q, 0.8, weight=0.4, method=method) == pytest.approx(truth, abs=0.02)


def test_geometric_arithmetic_divergence():
    truth = np.log(integral(lambda p, q: (0.4 * p + 0.6 * q) ** 0.8 * (p**0.4 * q**0.6) ** 0.2)) / -0.2
    assert est.geometric_arithmetic_divergence(FROM_P, FROM_Q, 0.8, weight=0.4) == pytest.approx(truth, abs=0.025)


@pytest.mark.parametrize("method", ["ksg", "ksg2", "entropies", "histogram"])
@pytest.mark.parametrize(
    "change",
    [
        lambda x, y: (x, y),
        lambda x, y: (x, 1000 * y),
        lambda x, y: (np.rint(20 * x).astype(int), np.rint(20 * y).astype(np.int8)),
        lambda x, y: (np.stack([x, np.full(N, 7)], 1), y + 1e6),
    ],
    ids=["plain", "units", "integers", "constant column"],
)
def test_mutual_information_of_a_normal_pair(method, change):
    assert est.mutual_information(*change(X, Y), method=method) == pytest.approx(MI, abs=0.03)


def test_kraskovs_methods_by_brute_force():
    rng, k = np.random.default_rng(0), 3
    x, y = np.hsplit(rng.permuted(np.tile(rng.random(200), (3, 1)), axis=1).T, [2])  # columns of one spread
    in_x, in_y = (cdist(z, z, "chebyshev") + np.diag(np.full(200, np.inf)) for z in (x, y))
    neighbours = np.argsort(np.maximum(in_x, in_y))[:, :k]
    reaches = [np.take_along_axis(d, neighbours, 1).max(axis=1, keepdims=True) for d in (in_x, in_y)]
    base = special.digamma(k) + special.digamma(200)
    first = base - sum(special.digamma((d < np.maximum(*reaches)).sum(axis=1) + 1).mean() for d in (in_x, in_y))
    second = (
        base
        - 1 / k
        - sum(special.digamma((d <= r).sum(axis=1)).mean() for d, r in zip((in_x, in_y), reaches, strict=True))
    )
    assert est.mutual_information(x, y, k=k) == pytest.approx(first, abs=2e-3)
    assert est.mutual_information(x, y, k=k, method="ksg2") == pytest.approx(second, abs=2e-3)


def test_unequal_dimensions_parzen_and_the_rank_transform():
    covariance = 0.5 + 0.5 * np.eye(3)
    points, truth = normal(covariance), 0.5 * np.log(0.75 / np.linalg.det(covariance))
    assert est.mutual_information(points[:, :2], points[:, 2], method="entropies") == pytest.approx(truth, abs=0.03)
    assert est.mutual_information(X[:3000], Y[:3000], method="parzen") == pytest.approx(MI, abs=0.04)
    skewed = [est.rank_transform(np.exp(6 * values)) for values in (X, Y)]
    assert est.mutual_information(*skewed) == pytest.approx(MI, abs=0.03)


def test_results_are_seeded_and_not_clipped():
    rng = np.random.default_rng(0)
    values = [est.mutual_information(*rng.integers(0, 5, (2, 300))) for _ in range(20)]
    assert min(values) < 0 and abs(np.mean(values)) < 0.02
    x, y = rng.integers(0, 5, (2, 300))
    assert (
        est.mutual_information(x, y) == est.mutual_information(x, y, threads=5) != est.mutual_information(x, y, seed=1)
    )
    assert est.mutual_information(x, np.ones(300)) == 0


@pytest.mark.parametrize("method", ["ksg", "entropies"])
def test_several_variables(method):
    covariance = np.array([[1, 0.6, 0.5], [0.6, 1, 0.7], [0.5, 0.7, 1]])
    x, y, z = normal(covariance).T

    def entropy(*rows):
        return normal_entropy(covariance[np.ix_(rows, rows)])

    given = entropy(0, 2) + entropy(1, 2) - entropy(2) - entropy(0, 1, 2)
    plain = 2 * entropy(0) - entropy(0, 1)
    assert est.multi_information(x, y, z, method=method) == pytest.approx(3 * entropy(0) - entropy(0, 1, 2), abs=0.03)
    assert est.conditional_mutual_information(x, y, z, method=method) == pytest.approx(given, abs=0.025)
    assert est.co_information(x, y, z, method=method) == pytest.approx(given - plain, abs=0.03)
    assert est.co_information(x, y, method=method) == pytest.approx(plain, abs=0.025)


def test_ratios_and_exclusive_information():
    single, joint = normal_entropy([[1]]) - np.log(0.1), normal_entropy(COVARIANCE) - 2 * np.log(0.1)
    assert est.normalized_mutual_information(X, Y, accuracy=0.1) == pytest.approx(2 * single / joint, abs=0.005)
    assert est.entropy_correlation_coefficient(X, Y, accuracy=0.1) == pytest.approx(MI / single, abs=0.008)
    assert est.normalized_mutual_information(X, 1000 * Y) == pytest.approx(
        est.normalized_mutual_information(X, Y), abs=1e-3
    )
    assert 2.8 < est.normalized_mutual_information(X, X, X) < 3  # balls reach out of the cells on the diagonal
    assert est.exclusive_information(X, Y) == pytest.approx(-2 * normal_entropy([[1 - RHO**2]]), abs=0.04)


def test_renyi_information():
    truth = normal_renyi_divergence(COVARIANCE, np.eye(2), 0.9)
    assert est.renyi_information(X, Y, alpha=0.9, k=5) == pytest.approx(truth, abs=0.03)
    assert est.alpha_information(X, Y, alpha=0.9, k=5) == pytest.approx(np.expm1(-0.1 * truth) / -0.1, abs=0.03)
    covariance = 0.5 + 0.5 * np.eye(3)
    truth = normal_renyi_divergence(covariance, np.eye(3), 0.9)
    assert est.renyi_information(*normal(covariance).T, alpha=0.9, k=5) == pytest.approx(truth, abs=0.04)


def test_the_graph_form_is_starings_formula():
    x, y = np.hsplit(normal(0.5 + 0.5 * np.eye(5), 400), [3])
    in_x, in_y, joint = (np.sort(cdist(z, z))[:, 1:8].sum(axis=1) for z in (x, y, np.hstack([x, y])))
    expected = np.log(((joint / np.sqrt(in_x * in_y)) ** (5 * 0.1)).sum() / 400**0.9) / -0.1
    assert est.renyi_information(x, y, alpha=0.9, method="graph", k=7, accuracy=1e-12) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: est.renyi_entropy(X, 5), "between 0 and 5"),
        (lambda: est.renyi_entropy(X, 1.2, method="mst"), "between 0 and 1"),
        (lambda: est.renyi_divergence(X, Y, 0), "between 0 and"),
        (lambda: est.mutual_information(X, Y[1:]), "one row per observation"),
        (lambda: est.mutual_information(X, Y, method="kde"), "method must be"),
        (lambda: est.mutual_information(X, Y, method="histogram", k=3), "no use for k"),
        (lambda: est.divergence(normal(COVARIANCE), X), "one space"),
        (lambda: est.entropy([1, 2, 3]), "lower k"),
        (lambda: est.entropy([1, np.nan, 3]), "NaN"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize("outlier", [1e8, -9.97e36])
@pytest.mark.parametrize("rows", [[0], [7, 9], list(range(100, 200))])
def test_outliers_do_not_swamp_the_rest(outlier, rows):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 2000))
    y, spoilt = x + noise, x.copy()
    spoilt[rows] = outlier
    truth = np.log(2) / 2 * (1 - len(rows) / 2000)
    for method in ["ksg", "ksg2"] + ["entropies"] * (len(rows) < 4):  # a value with k copies has no density
        assert est.mutual_information(spoilt, y, method=method) == pytest.approx(truth, abs=0.06)
    assert est.mutual_information(spoilt.round(1), y) == pytest.approx(truth, abs=0.06)
    assert est.normalized_mutual_information(spoilt, y) == pytest.approx(
        est.normalized_mutual_information(x, y), abs=0.01
    )
    if len(rows) == 1:
        assert est.entropy(spoilt) == pytest.approx(np.log(2 * np.pi * np.e) / 2, abs=0.06)
        assert est.divergence(spoilt, noise + 1) == pytest.approx(0.5, abs=0.1)


def area_under(function):
    return integrate.quad(function, -12, 12)[0]


NARROW, SHIFTED = stats.norm(0, 1), stats.norm(2, 1.5)


def test_chernoffs_divergence_is_not_renyis():
    x, y = NARROW.rvs(N, 0), SHIFTED.rvs(N, 1)
    overlap = area_under(lambda t: np.sqrt(NARROW.pdf(t) * SHIFTED.pdf(t)))
    assert est.chernoff_divergence(x, y, 0.5) == pytest.approx(2 * (1 - overlap), abs=0.03)
    assert est.renyi_divergence(x, y, 0.5) == pytest.approx(-2 * np.log(overlap), abs=0.03)
    assert -2 * np.log(overlap) - 2 * (1 - overlap) > 0.09


def test_alpha_information_is_not_renyis():
    rho = 0.97
    x, y = normal([[1, rho], [rho, 1]]).T
    overlap = (1 - rho**2) ** 0.25 / np.sqrt(1 - rho**2 / 4)  # Bhattacharyya's, of the joint density and the product
    assert est.alpha_information(x, y, alpha=0.5) == pytest.approx(2 * (1 - overlap), abs=0.1)
    assert -2 * np.log(overlap) - 2 * (1 - overlap) > 0.25


@pytest.mark.parametrize("weight", [0.15, 0.85])
def test_the_weights_of_mixtures(weight):
    wide = stats.norm(1, 2)
    x, y = NARROW.rvs(2 * N, 0), wide.rvs(2 * N, 1)

    def mixture(t):
        return weight * NARROW.pdf(t) + (1 - weight) * wide.pdf(t)

    entropy = area_under(lambda t: special.entr(mixture(t)))
    jensen = entropy - weight * NARROW.entropy() - (1 - weight) * wide.entropy()
    assert est.jensen_difference(x, y, weight=weight) == pytest.approx(jensen, abs=0.02)
    overlap = area_under(lambda t: np.sqrt(mixture(t) * NARROW.pdf(t) ** weight * wide.pdf(t) ** (1 - weight)))
    assert est.geometric_arithmetic_divergence(x, y, 0.5, weight=weight) == pytest.approx(
        -2 * np.log(overlap), abs=0.025
    )
