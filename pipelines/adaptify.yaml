# PIPELINE DEFINITION
# Name: expertbank-adaptify
# Description: Tries the smoothers side by side on videos, and registers the best one.
# Inputs:
#    request: str
components:
  comp-checkout:
    executorLabel: exec-checkout
    inputDefinitions:
      parameters:
        request:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        parent:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-clean-up:
    executorLabel: exec-clean-up
    inputDefinitions:
      parameters:
        workspace:
          parameterType: STRING
  comp-exit-handler-1:
    dag:
      tasks:
        checkout:
          cachingOptions: {}
          componentRef:
            name: comp-checkout
          inputs:
            parameters:
              request:
                componentInputParameter: pipelinechannel--request
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 2
          taskInfo:
            name: checkout
        for-loop-2:
          componentRef:
            name: comp-for-loop-2
          dependentTasks:
          - prepare-videos
          inputs:
            parameters:
              pipelinechannel--prepare-videos-Output:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: prepare-videos
              pipelinechannel--request:
                componentInputParameter: pipelinechannel--request
          iteratorPolicy:
            parallelismLimit: 8
          parameterIterator:
            itemInput: pipelinechannel--prepare-videos-Output-loop-item
            items:
              inputParameter: pipelinechannel--prepare-videos-Output
          taskInfo:
            name: for-loop-2
        prepare-videos:
          cachingOptions: {}
          componentRef:
            name: comp-prepare-videos
          dependentTasks:
          - checkout
          inputs:
            artifacts:
              parent:
                taskOutputArtifact:
                  outputArtifactKey: parent
                  producerTask: checkout
            parameters:
              request:
                componentInputParameter: pipelinechannel--request
              workspace:
                runtimeValue:
                  constant: '{{$.workspace_path}}'
          taskInfo:
            name: prepare-videos
        register-smoother:
          cachingOptions: {}
          componentRef:
            name: comp-register-smoother
          dependentTasks:
          - for-loop-2
          inputs:
            parameters:
              request:
                componentInputParameter: pipelinechannel--request
              run_id:
                runtimeValue:
                  constant: '{{$.pipeline_job_uuid}}'
              workspace:
                runtimeValue:
                  constant: '{{$.workspace_path}}'
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 2
          taskInfo:
            name: register-smoother
    inputDefinitions:
      parameters:
        pipelinechannel--request:
          parameterType: STRING
  comp-for-loop-2:
    dag:
      tasks:
        try-smoother:
          cachingOptions: {}
          componentRef:
            name: comp-try-smoother
          inputs:
            parameters:
              name:
                componentInputParameter: pipelinechannel--prepare-videos-Output-loop-item
              request:
                componentInputParameter: pipelinechannel--request
              workspace:
                runtimeValue:
                  constant: '{{$.workspace_path}}'
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 2
          taskInfo:
            name: try-smoother
    inputDefinitions:
      parameters:
        pipelinechannel--prepare-videos-Output:
          parameterType: LIST
        pipelinechannel--prepare-videos-Output-loop-item:
          parameterType: STRING
        pipelinechannel--request:
          parameterType: STRING
  comp-prepare-videos:
    executorLabel: exec-prepare-videos
    inputDefinitions:
      artifacts:
        parent:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        request:
          parameterType: STRING
        workspace:
          parameterType: STRING
    outputDefinitions:
      parameters:
        Output:
          parameterType: LIST
  comp-register-smoother:
    executorLabel: exec-register-smoother
    inputDefinitions:
      parameters:
        request:
          parameterType: STRING
        run_id:
          parameterType: STRING
        workspace:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        mlflow_run:
          artifactType:
            schemaTitle: system.Markdown
            schemaVersion: 0.0.1
  comp-try-smoother:
    executorLabel: exec-try-smoother
    inputDefinitions:
      parameters:
        name:
          parameterType: STRING
        request:
          parameterType: STRING
        workspace:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-checkout:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - checkout
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef checkout(request: str, parent: Output[Model]) -> None:\n    \"\
          \"\"Pins the champion that the run builds on.\"\"\"\n    from pathlib import\
          \ Path\n\n    from expertbank.steps import checkout, failure\n    from expertbank.steps.request\
          \ import Request\n\n    with failure.reported(Request, request) as asked:\n\
          \        checkout.checkout(asked, Path(parent.path))\n\n"
        env:
        - name: OMP_NUM_THREADS
          value: '2'
        - name: EXPERTBANK_IN_POD
          value: 'true'
        image: expertbank:0.2.0
        resources:
          cpuLimit: 2.0
          cpuRequest: 2.0
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: '2'
          resourceCpuRequest: '2'
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-clean-up:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - clean_up
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef clean_up(workspace: str) -> None:\n    \"\"\"Removes the run's\
          \ images, features and file names, however the run ended.\"\"\"\n    from\
          \ pathlib import Path\n\n    from expertbank.steps.workspace import empty\n\
          \n    empty(Path(workspace))\n\n"
        env:
        - name: OMP_NUM_THREADS
          value: '2'
        - name: EXPERTBANK_IN_POD
          value: 'true'
        image: expertbank:0.2.0
        resources:
          cpuLimit: 2.0
          cpuRequest: 2.0
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: '2'
          resourceCpuRequest: '2'
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-prepare-videos:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - prepare_videos
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef prepare_videos(request: str, workspace: str, parent: Input[Model])\
          \ -> list[str]:\n    \"\"\"Checks the held-out videos, and runs the main\
          \ model on them. Returns the smoothers to try.\"\"\"\n    from pathlib import\
          \ Path\n\n    from expertbank.steps import failure, pod\n    from expertbank.steps.request\
          \ import VideoRequest\n    from expertbank.steps.workspace import Workspace\n\
          \n    with failure.reported(VideoRequest, request) as asked:\n        from\
          \ expertbank.steps.video.prepare_videos import prepare_videos\n\n      \
          \  pod.start(asked)\n        return prepare_videos(asked, Path(parent.path),\
          \ Workspace.of(workspace, asked.task))\n\n"
        env:
        - name: OMP_NUM_THREADS
          value: '2'
        - name: EXPERTBANK_IN_POD
          value: 'true'
        image: expertbank:0.2.0
        resources:
          cpuLimit: 2.0
          cpuRequest: 2.0
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: '2'
          resourceCpuRequest: '2'
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-register-smoother:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - register_smoother
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef register_smoother(\n    request: str, workspace: str, run_id:\
          \ str, mlflow_run: Output[Markdown]\n) -> None:\n    \"\"\"Chooses among\
          \ the smoothers, logs their figures, and registers the winner with its expert.\"\
          \"\"\n    from pathlib import Path\n\n    from expertbank.steps import failure,\
          \ links\n    from expertbank.steps.request import VideoRequest\n    from\
          \ expertbank.steps.workspace import Workspace\n\n    with failure.reported(VideoRequest,\
          \ request) as asked:\n        from expertbank.steps.video.choose_smoother\
          \ import choose_smoother\n        from expertbank.steps.video.register_smoother\
          \ import register_smoother\n\n        work, tags = Workspace.of(workspace,\
          \ asked.task), links.tags(asked, run_id)\n        version = register_smoother(asked,\
          \ work, *choose_smoother(asked, work), tags)\n        links.write(asked,\
          \ version, Path(mlflow_run.path))\n\n"
        env:
        - name: OMP_NUM_THREADS
          value: '2'
        - name: EXPERTBANK_IN_POD
          value: 'true'
        image: expertbank:0.2.0
        resources:
          cpuLimit: 2.0
          cpuRequest: 2.0
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: '2'
          resourceCpuRequest: '2'
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
    exec-try-smoother:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - try_smoother
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef try_smoother(request: str, workspace: str, name: str) -> None:\n\
          \    \"\"\"Tunes and tests one smoother on the videos, after training any\
          \ auxiliary model for it.\"\"\"\n    from expertbank.steps import failure\n\
          \    from expertbank.steps.request import VideoRequest\n    from expertbank.steps.workspace\
          \ import Workspace\n\n    with failure.reported(VideoRequest, request) as\
          \ asked:\n        from expertbank.steps.video.try_smoother import try_smoother\n\
          \n        try_smoother(asked, Workspace.of(workspace, asked.task), name)\n\
          \n"
        env:
        - name: OMP_NUM_THREADS
          value: '2'
        - name: EXPERTBANK_IN_POD
          value: 'true'
        image: expertbank:0.2.0
        resources:
          cpuLimit: 2.0
          cpuRequest: 2.0
          memoryLimit: 4.294967296
          memoryRequest: 4.294967296
          resourceCpuLimit: '2'
          resourceCpuRequest: '2'
          resourceMemoryLimit: 4Gi
          resourceMemoryRequest: 4Gi
pipelineInfo:
  description: Tries the smoothers side by side on videos, and registers the best
    one.
  name: expertbank-adaptify
root:
  dag:
    tasks:
      clean-up:
        cachingOptions: {}
        componentRef:
          name: comp-clean-up
        dependentTasks:
        - exit-handler-1
        inputs:
          parameters:
            workspace:
              runtimeValue:
                constant: '{{$.workspace_path}}'
        retryPolicy:
          backoffDuration: 30s
          backoffFactor: 2.0
          backoffMaxDuration: 604800s
          maxRetryCount: 2
        taskInfo:
          name: clean-up
        triggerPolicy:
          strategy: ALL_UPSTREAM_TASKS_COMPLETED
      exit-handler-1:
        componentRef:
          name: comp-exit-handler-1
        inputs:
          parameters:
            pipelinechannel--request:
              componentInputParameter: request
        taskInfo:
          name: exit-handler-1
  inputDefinitions:
    parameters:
      request:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-checkout:
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_DEFAULT_REGION
              secretKey: AWS_DEFAULT_REGION
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: MLFLOW_TRACKING_TOKEN
              secretKey: MLFLOW_TRACKING_TOKEN
            - envVar: MLFLOW_TRACKING_URI
              secretKey: MLFLOW_TRACKING_URI
            - envVar: AWS_ENDPOINT_URL
              secretKey: AWS_ENDPOINT_URL
            - envVar: EXPERTBANK_LOCK
              secretKey: EXPERTBANK_LOCK
            optional: true
            secretName: expertbank
            secretNameParameter:
              runtimeValue:
                constant: expertbank
        exec-clean-up:
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_DEFAULT_REGION
              secretKey: AWS_DEFAULT_REGION
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: MLFLOW_TRACKING_TOKEN
              secretKey: MLFLOW_TRACKING_TOKEN
            - envVar: MLFLOW_TRACKING_URI
              secretKey: MLFLOW_TRACKING_URI
            - envVar: AWS_ENDPOINT_URL
              secretKey: AWS_ENDPOINT_URL
            - envVar: EXPERTBANK_LOCK
              secretKey: EXPERTBANK_LOCK
            optional: true
            secretName: expertbank
            secretNameParameter:
              runtimeValue:
                constant: expertbank
        exec-prepare-videos:
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_DEFAULT_REGION
              secretKey: AWS_DEFAULT_REGION
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: MLFLOW_TRACKING_TOKEN
              secretKey: MLFLOW_TRACKING_TOKEN
            - envVar: MLFLOW_TRACKING_URI
              secretKey: MLFLOW_TRACKING_URI
            - envVar: AWS_ENDPOINT_URL
              secretKey: AWS_ENDPOINT_URL
            - envVar: EXPERTBANK_LOCK
              secretKey: EXPERTBANK_LOCK
            optional: true
            secretName: expertbank
            secretNameParameter:
              runtimeValue:
                constant: expertbank
        exec-register-smoother:
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_DEFAULT_REGION
              secretKey: AWS_DEFAULT_REGION
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: MLFLOW_TRACKING_TOKEN
              secretKey: MLFLOW_TRACKING_TOKEN
            - envVar: MLFLOW_TRACKING_URI
              secretKey: MLFLOW_TRACKING_URI
            - envVar: AWS_ENDPOINT_URL
              secretKey: AWS_ENDPOINT_URL
            - envVar: EXPERTBANK_LOCK
              secretKey: EXPERTBANK_LOCK
            optional: true
            secretName: expertbank
            secretNameParameter:
              runtimeValue:
                constant: expertbank
        exec-try-smoother:
          secretAsEnv:
          - keyToEnv:
            - envVar: AWS_ACCESS_KEY_ID
              secretKey: AWS_ACCESS_KEY_ID
            - envVar: AWS_SECRET_ACCESS_KEY
              secretKey: AWS_SECRET_ACCESS_KEY
            - envVar: AWS_DEFAULT_REGION
              secretKey: AWS_DEFAULT_REGION
            - envVar: MLFLOW_TRACKING_USERNAME
              secretKey: MLFLOW_TRACKING_USERNAME
            - envVar: MLFLOW_TRACKING_PASSWORD
              secretKey: MLFLOW_TRACKING_PASSWORD
            - envVar: MLFLOW_TRACKING_TOKEN
              secretKey: MLFLOW_TRACKING_TOKEN
            - envVar: MLFLOW_TRACKING_URI
              secretKey: MLFLOW_TRACKING_URI
            - envVar: AWS_ENDPOINT_URL
              secretKey: AWS_ENDPOINT_URL
            - envVar: EXPERTBANK_LOCK
              secretKey: EXPERTBANK_LOCK
            optional: true
            secretName: expertbank
            secretNameParameter:
              runtimeValue:
                constant: expertbank
    pipelineConfig:
      workspace:
        kubernetes:
          pvcSpecPatch:
            accessModes:
            - ReadWriteOnce
        size: 50Gi
