"""The order of `verify`'s work. Events prove what waits for what, so nothing here is timed."""

import threading
from types import SimpleNamespace

from wheelyard.verify import scenarios

PATIENCE = 20


def run_all(monkeypatch, names, environment, test):
    def run_scenario(run, item, twin):
        test(item.scenario, twin and twin.scenario)
        return SimpleNamespace(outcome="passed", log="")

    monkeypatch.setattr(scenarios, "_environment", lambda run, item: environment(item.scenario))
    monkeypatch.setattr(scenarios, "_run_scenario", run_scenario)
    monkeypatch.setattr(scenarios, "_is_on_gpu", lambda run, subject: False)
    scenarios._run_all(SimpleNamespace(test_runs=1), [scenarios._Work(None, None, name) for name in names])


def test_tests_start_while_later_scenarios_still_resolve(monkeypatch):
    has_started, waited = threading.Event(), []

    def environment(name):
        if name == "latest":
            waited.append(has_started.wait(PATIENCE))
        return name

    run_all(monkeypatch, ["min", "latest"], environment, lambda name, twin: has_started.set())
    assert waited == [True]


def test_twins_come_last_and_an_unknown_environment_has_none(monkeypatch):
    environments, tested = {"a": "same", "b": "same", "c": "", "d": "", "e": "other"}, []
    run_all(monkeypatch, environments, environments.get, lambda *both: tested.append(both))
    assert tested == [("a", None), ("c", None), ("d", None), ("e", None), ("b", "a")]
