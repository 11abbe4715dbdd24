"""Runs in this process, without Nox."""

from wheelyard.ci.pipeline import Pipeline
from wheelyard.project import pyproject
from wheelyard.project.matrix import Plan
from wheelyard.project.options import parts_of
from wheelyard.sessions import runner
from wheelyard.sessions.services import Services

AT_A_COMMIT = f"wheelyard @ git+https://example.invalid/w@{'0' * 40}"


def load_plan(made):
    return Plan(pyproject.load(made.root))


def _words(options):
    return options.split() if isinstance(options, str) else list(map(str, options))


def services_of(made, options=""):
    """The services of a new run, which reads the project afresh."""
    inputs, _ = runner.read_inputs(load_plan(made), _words(options))
    return Services(inputs)


def run_session(made, session, options=""):
    """Gives the session's result, as `nox -s SESSION -- OPTIONS` would have it."""
    plan = load_plan(made)
    return runner.run(plan, session, _words(options), parts=parts_of(session, plan) or ())


def pipeline_of(made, options="", **changes):
    services = services_of(made, options)
    inputs = services.inputs
    usual = {
        "plan": inputs.plan,
        "selection": inputs.selection,
        "event": inputs.event,
        "route": inputs.options.route or inputs.config.route,
        "own_image": services.images.own_image,
        "noxfile_folder": made.root,
        "session_prefix": "",
        "requirements": [AT_A_COMMIT],
    }
    return Pipeline(**(usual | changes))
