"""One KFP component for each step. Its body calls the step of that name, and holds no logic.

Images, features and file names stay in the run's workspace. Artifacts hold none of them.
A step that needs torch is imported within `failure.reported`, which first readies the process.
"""

from kfp import dsl

from expertbank.cluster import Cluster

component = dsl.component(base_image=Cluster.image, install_kfp_package=False)
