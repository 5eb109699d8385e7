"""The scorer and the learner together, against the simulator's hidden truth."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from benchmarks.new_attack import average_precisions
from benchmarks.simulated import Trial
from fraud_producers.simulator import Kind, Scenario
from fraud_worker.durations import DAY, HOUR, MINUTE
from fraud_worker.learner.refit import refit
from fraud_worker.learner.schedule import Schedule
from fraud_worker.messages.label import Label
from fraud_worker.messages.row_blocks import MODELS
from fraud_worker.scorer.pacing import ANOMALY_ALERT

QUICK = Scenario(seed=1, cards=5000, delay=(2 * MINUTE, 30 * MINUTE), report_share=0.8)


def trained(scenario=QUICK, settings=None):
    """Six days of history and two refits. From then on it refits only when told."""
    trial = Trial(scenario, settings)
    trial.pipeline.learner.schedule.is_due = lambda *_: trial.pipeline.learner.schedule.urgent
    for _ in range(2):
        trial.run(3 * DAY, 3 * HOUR)
        refit_now(trial)
    return trial


def refit_now(trial):
    trial.pipeline.finish(trial.simulator.now, refit_now=True)
    return trial.pipeline.versions[-1]


def test_without_labels_the_anomaly_detector_ranks_and_no_gauge_is_shown():
    trial = Trial(replace(QUICK, report_share=0.0))
    trial.run(4 * DAY, 3 * HOUR)
    rows = trial.run(2 * DAY, 3 * HOUR)
    assert average_precision_score(rows["truth"], rows["scores"][:, 0]) > 3 * rows["truth"].mean()
    assert np.mean(rows["decision"] > 0) == pytest.approx(0.005, abs=0.003)
    assert {version.strategy for version in trial.pipeline.versions} == {"anomaly"}
    assert all(it.precision is it.recall is None for it in trial.pipeline.learner.measure().models.values())


def test_the_online_learners_catch_a_new_attack_and_do_no_harm_before_it():
    trial = trained(replace(QUICK, new_attack_at=8 * DAY))
    steady, attack = trial.run(2 * DAY, HOUR), trial.run(18 * HOUR, 10 * MINUTE)
    before = average_precisions(steady, steady["truth"])
    assert before["serving"] >= before["ensemble"] - 0.01 > 0.5
    during = average_precisions(attack, attack["kind"] == Kind.NEW_ATTACK)
    assert during["serving"] > 2 * during["ensemble"]


@pytest.mark.parametrize("alerts", [{}, {"policy": "budget", "budget": 100}])
def test_a_surge_raises_alerts_in_each_of_eight_hours_without_a_label(alerts):
    night = 6 * DAY + 21 * HOUR
    trial = trained(replace(QUICK, surge_at=night, surge_duration=8 * HOUR, outage_at=night), {"alerts": alerts})
    calm = trial.run(21 * HOUR, HOUR)
    assert np.count_nonzero(calm["alert"] == ANOMALY_ALERT) <= 0.1 * np.count_nonzero(calm["alert"])
    for hour in range(8):
        if hour == 4:
            refit_now(trial)
        rows = trial.run(HOUR, 10 * MINUTE)
        assert rows["decision"][rows["kind"] == Kind.SURGE].any(), hour


def test_a_wrong_delivery_is_flagged_kept_from_the_ensemble_and_can_be_withdrawn():
    clean, hit = trained(), trained()
    for trial in (clean, hit):
        batch = trial.simulator.advance(DAY)
        trial.pipeline.step(batch.table)
        trial.pipeline.add_labels(trial.simulator.labels_until(trial.simulator.now))
        trial.pipeline.finish(trial.simulator.now)
    learner, amounts = hit.pipeline.learner, batch.table["amount"].to_numpy()
    assert learner.label_burst() < 2
    wrong = batch.ids(np.flatnonzero((amounts > 20) & (amounts < 26) & ~batch.truth))
    hit.pipeline.add_labels(Label(id_, "fraud", hit.simulator.now, batch="wrong") for id_ in wrong)
    serving = learner.serving.version
    assert "unusual delivery" in refit_now(hit).turned_down
    assert (learner.label_burst() > 2, learner.serving.version) == (True, serving)
    assert (
        learner.measure().models["serving"].recall.value
        < 0.6 * clean.pipeline.learner.measure().models["serving"].recall.value
    )

    assert learner.withdraw(lambda event: event.batch == "wrong") == len(wrong)
    assert learner.measure() == clean.pipeline.learner.measure()
    assert refit_now(hit).turned_down is refit_now(clean).turned_down is None
    after = [trial.run(2 * DAY, 3 * HOUR) for trial in (hit, clean)]
    np.testing.assert_array_equal(*(rows["scores"][:, MODELS.index("ensemble")] for rows in after))
    restored, untouched = (average_precisions(rows, rows["truth"])["serving"] for rows in after)
    assert restored == pytest.approx(untouched, abs=0.01)


def test_a_clearly_worse_candidate_is_turned_down():
    trial = trained()
    trial.run(DAY, 3 * HOUR)
    learner = trial.pipeline.learner
    learner.schedule.urgent, serving = True, learner.serving
    job = learner.refit_job()
    candidate = refit(
        replace(
            job,
            settings=job.settings.model_copy(
                update={"learning": job.settings.learning.model_copy(update={"strategy": "anomaly"})}
            ),
        )
    )
    assert "new frauds its average precision" in candidate.version.turned_down
    assert not learner.accept(candidate)
    assert learner.serving is serving


def test_a_challenger_gets_gauges_and_changes_no_decision():
    plain, shadowed = trained(), trained(settings={"learning": {"challenger": "anomaly"}})
    rows = [trial.run(DAY, 3 * HOUR) for trial in (plain, shadowed)]
    np.testing.assert_array_equal(*(it["decision"] for it in rows))
    models = shadowed.pipeline.learner.measure().models
    assert 0 < models["challenger"].f1.value < models["ensemble"].f1.value


def test_refits_come_on_schedule_and_sooner_for_many_new_frauds():
    schedule = Schedule(DAY)
    schedule.start(now=0, span=9 * DAY, rows=5000, frauds=100)
    schedule.new_frauds = 24
    assert [schedule.is_due(now, 6000, trained=True) for now in (DAY - 1, DAY)] == [False, True]
    schedule.new_frauds = 25
    assert schedule.is_due(1, 5000, trained=True)
