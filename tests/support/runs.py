"""Runs in this process, without Nox."""

from wheelyard.building.routes import images
from wheelyard.ci.pipeline import Pipeline
from wheelyard.project import pyproject
from wheelyard.project.matrix import Plan
from wheelyard.project.options import parts_of
from wheelyard.sessions import runner

AT_A_COMMIT = f"wheelyard @ git+https://example.invalid/w@{'0' * 40}"


def load_plan(made):
    return Plan(pyproject.load(made.root))


def _words(options):
    return options.split() if isinstance(options, str) else list(map(str, options))


def run_of(made, options=""):
    """A new run, which reads the project afresh."""
    run, _ = runner.new_run(load_plan(made), _words(options))
    return run


def run_session(made, session, options=""):
    """Gives the session's result, as `nox -s SESSION -- OPTIONS` would have it."""
    plan = load_plan(made)
    return runner.run(plan, session, _words(options), parts=parts_of(session, plan) or ())


def pipeline_of(made, options="", **changes):
    run = run_of(made, options)
    usual = {
        "plan": run.plan,
        "selection": run.selection,
        "event": run.event,
        "route": run.route,
        "own_image": lambda cell: images.own_image(run, cell),
        "noxfile_folder": made.root,
        "session_prefix": "",
        "requirements": [AT_A_COMMIT],
    }
    return Pipeline(**(usual | changes))
