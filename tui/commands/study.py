"""Runs `thinkin study`."""

from argparse import Namespace

from thinkin.core.study.batch import Batch
from thinkin.core.study.plan import StudyPlan
from thinkin.core.study.settings import StudySettings
from thinkin.core.support.options import given_options
from thinkin.data.errors import InputError
from thinkin.tui.commands.inputs import model_specs
from thinkin.tui.commands.results import run_and_deliver


def run(args: Namespace) -> None:
    plan = StudyPlan(**given_options(StudySettings, args))
    if plan.task != "translation" and plan.source not in (None, plan.target):
        raise InputError(f"The {args.task} task is in one language. Leave out --source.")
    run_and_deliver(Batch([plan]), model_specs(args), args)
