"""Run a script with a share of the steps and scenes that it gives to ``mlsbmp.train``."""

import runpy
import sys

import mlsbmp

share, script = float(sys.argv[1]), sys.argv[2]
train = mlsbmp.train


def briefly(*arguments, **options):
    sizes = {key: round(share * options[key]) for key in ("steps", "scenes") if key in options}
    return train(*arguments, **options | sizes)


mlsbmp.train = briefly
runpy.run_path(script, run_name="__main__")
