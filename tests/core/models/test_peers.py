from dataclasses import replace

import numpy as np
import pytest

from core.models.peers import PeerResiduals, build_peer_terms
from core.models.predict import predict_meter
from tests.support.buildings import SETTINGS, make_site, simulate_building
from tests.support.histories import make_history

HISTORY = make_history(simulate_building())
ZEROS = np.zeros(HISTORY.grid.shape)
SHARED = np.repeat(np.random.default_rng(0).normal(0, 2, (203, 1)), 24, axis=1)


def simulate_residuals(seed):
    return SHARED + np.random.default_rng(seed).normal(size=SHARED.shape)


def to_peer(residuals):
    return PeerResiduals.from_prediction(replace(HISTORY, load=residuals), ZEROS)


OWN = to_peer(simulate_residuals(1))


def test_the_mean_score_is_weighted_by_training_correlation_and_clipped():
    faulty = simulate_residuals(2)
    faulty[160] = 1000
    peers = [to_peer(faulty), to_peer(simulate_residuals(3) - 0.8 * SHARED), to_peer(-simulate_residuals(4))]
    own, *scores = (peer.scores[:146].ravel() for peer in (OWN, *peers[:2]))
    weights = [own @ other / np.linalg.norm(other) for other in scores]
    expected = np.average([np.full(24, 4), peers[1].scores[160]], axis=0, weights=weights) * OWN.scale[160]
    assert build_peer_terms(HISTORY, ZEROS, OWN, peers)[1][160] == pytest.approx(expected, rel=1e-4)


def test_a_peer_that_starts_later_is_aligned_by_date():
    peer = to_peer(simulate_residuals(2))
    later = PeerResiduals(HISTORY.grid.dates[5].date(), peer.residuals[5:], peer.scale[5:], peer.scores[5:])
    term = build_peer_terms(HISTORY, ZEROS, OWN, [later])[1]
    np.testing.assert_allclose(term, peer.scores * OWN.scale * (np.arange(203) >= 5)[:, None], rtol=1e-5)


def test_an_undeclared_main_meter_is_not_a_peer():
    assert build_peer_terms(HISTORY, ZEROS, OWN, [to_peer(OWN.residuals + simulate_residuals(2))]) == []


@pytest.mark.parametrize(("main_meters", "has_peer"), [({}, True), ({"A": "B"}, False), ({"B": "A"}, False)])
def test_declared_main_meters_and_sub_meters_are_not_peers(main_meters, has_peer):
    meters = [simulate_building(name, seed=seed) for seed, name in enumerate("AB")]
    meters = [replace(meter, readings=meter.readings + HISTORY.grid.to_intervals(SHARED)) for meter in meters]
    rows = predict_meter(make_site(*meters, main_meters=main_meters), SETTINGS, "A").judged
    assert rows["predicted"].equals(rows["prediction_without_peers"]) != has_peer
