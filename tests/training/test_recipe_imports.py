"""What is imported, and when: no recipe until it is named, and no torch until it trains."""

import subprocess
import sys


def imported_by(code):
    code += "; import sys; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return done.stdout.splitlines()[-1].split()


def test_train_and_its_command_import_no_recipe():
    code = "from mlsbmp import train, TorchRecipe; from mlsbmp.cli.main import main"
    modules = imported_by(code + "; main(['train', '--help'])")
    assert not [name for name in modules if name.startswith("mlsbmp.training.recipes")]


def test_each_of_our_recipes_has_a_model_and_loads_without_torch():
    # Iterating over the table would load plug-ins, which may import what they like.
    code = "from mlsbmp.registry import MODELS, RECIPES"
    code += "; assert all(RECIPES[name].name == name in MODELS for name in [*RECIPES._classes])"
    assert "torch" not in imported_by(code)
