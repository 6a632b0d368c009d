"""One KFP component a step. Each body calls the step of the same name, and holds no logic.

Images, features and file names stay in the run's workspace. Artifacts hold none of them.
"""

import os

from kfp import dsl

from expertbank import __version__

IMAGE = os.environ.get("EXPERTBANK_IMAGE", f"expertbank:{__version__}")

component = dsl.component(base_image=IMAGE, install_kfp_package=False)
