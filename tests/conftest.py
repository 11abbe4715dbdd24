import os
import re

import pytest

from support.projects import Project
from wheelyard.config import project
from wheelyard.plan import options
from wheelyard.plan.matrix import Plan
from wheelyard.run.context import Context

# The tests say for themselves when they are in a CI service, and what options they want.
for name in list(os.environ):
    if re.fullmatch(
        r"GITHUB_\w+|TF_BUILD|CIBW_\w+|TWINE_\w+|SCCACHE_\w+|SOURCE_DATE_EPOCH|WHEELYARD_(OPTIONS|ROUTE|IMAGE|STORE)",
        name,
    ):
        del os.environ[name]


@pytest.fixture
def tiny(tmp_path):
    return lambda *arguments, **keywords: Project.tiny(tmp_path / "tiny", *arguments, **keywords)


@pytest.fixture
def context_of():
    return lambda made, *words: Context(Plan(project.load(made.root)), options.parse(words))
