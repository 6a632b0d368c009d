# PIPELINE DEFINITION
# Name: expertbank-backfill
# Description: Trains several tasks side by side, and registers them as one version.
# Inputs:
#    requests: list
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
  comp-condition-1:
    dag:
      tasks:
        for-loop-2:
          componentRef:
            name: comp-for-loop-2-2
          dependentTasks:
          - plan
          inputs:
            parameters:
              pipelinechannel--plan-Output:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: plan
              pipelinechannel--request:
                componentInputParameter: pipelinechannel--request
              pipelinechannel--validate-Output:
                componentInputParameter: pipelinechannel--validate-Output
          iteratorPolicy:
            parallelismLimit: 8
          parameterIterator:
            itemInput: pipelinechannel--plan-Output-loop-item
            items:
              inputParameter: pipelinechannel--plan-Output
          taskInfo:
            name: for-loop-2
        gather:
          cachingOptions: {}
          componentRef:
            name: comp-gather
          dependentTasks:
          - plan
          - train
          inputs:
            artifacts:
              findings:
                componentInputArtifact: pipelinechannel--validate-findings
              new_expert:
                taskOutputArtifact:
                  outputArtifactKey: new_expert
                  producerTask: train
            parameters:
              folder:
                taskOutputParameter:
                  outputParameterKey: folder
                  producerTask: plan
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 2
          taskInfo:
            name: gather
        plan:
          cachingOptions: {}
          componentRef:
            name: comp-plan
          inputs:
            artifacts:
              parent:
                componentInputArtifact: pipelinechannel--checkout-parent
            parameters:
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
            name: plan
        train:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-train
          dependentTasks:
          - for-loop-2
          - plan
          inputs:
            parameters:
              cache_key:
                taskOutputParameter:
                  outputParameterKey: cache_key
                  producerTask: plan
              folder:
                taskOutputParameter:
                  outputParameterKey: folder
                  producerTask: plan
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 2
          taskInfo:
            name: train
    inputDefinitions:
      artifacts:
        pipelinechannel--checkout-parent:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        pipelinechannel--validate-findings:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        pipelinechannel--request:
          parameterType: STRING
        pipelinechannel--validate-Output:
          parameterType: BOOLEAN
  comp-embed:
    executorLabel: exec-embed
    inputDefinitions:
      parameters:
        part:
          parameterType: STRING
        request:
          parameterType: STRING
        workspace:
          parameterType: STRING
  comp-exit-handler-1:
    dag:
      tasks:
        for-loop-2:
          componentRef:
            name: comp-for-loop-2
          inputs:
            parameters:
              pipelinechannel--requests:
                componentInputParameter: pipelinechannel--requests
          iteratorPolicy:
            parallelismLimit: 8
          parameterIterator:
            itemInput: pipelinechannel--requests-loop-item
            items:
              inputParameter: pipelinechannel--requests
          taskInfo:
            name: for-loop-2
        for-loop-3:
          componentRef:
            name: comp-for-loop-3
          dependentTasks:
          - for-loop-2
          inputs:
            parameters:
              pipelinechannel--requests:
                componentInputParameter: pipelinechannel--requests
          iteratorPolicy:
            parallelismLimit: 8
          parameterIterator:
            itemInput: pipelinechannel--requests-loop-item
            items:
              inputParameter: pipelinechannel--requests
          taskInfo:
            name: for-loop-3
        register-all:
          cachingOptions: {}
          componentRef:
            name: comp-register-all
          dependentTasks:
          - for-loop-3
          inputs:
            parameters:
              requests:
                componentInputParameter: pipelinechannel--requests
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
            name: register-all
    inputDefinitions:
      parameters:
        pipelinechannel--requests:
          parameterType: LIST
  comp-for-loop-2:
    dag:
      tasks:
        ingest:
          cachingOptions: {}
          componentRef:
            name: comp-ingest
          inputs:
            parameters:
              request:
                componentInputParameter: pipelinechannel--requests-loop-item
              workspace:
                runtimeValue:
                  constant: '{{$.workspace_path}}'
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 2
          taskInfo:
            name: ingest
    inputDefinitions:
      parameters:
        pipelinechannel--requests:
          parameterType: LIST
        pipelinechannel--requests-loop-item:
          parameterType: STRING
  comp-for-loop-2-2:
    dag:
      tasks:
        embed:
          cachingOptions: {}
          componentRef:
            name: comp-embed
          inputs:
            parameters:
              part:
                componentInputParameter: pipelinechannel--plan-Output-loop-item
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
            name: embed
    inputDefinitions:
      parameters:
        pipelinechannel--plan-Output:
          parameterType: LIST
        pipelinechannel--plan-Output-loop-item:
          parameterType: STRING
        pipelinechannel--request:
          parameterType: STRING
        pipelinechannel--validate-Output:
          parameterType: BOOLEAN
  comp-for-loop-3:
    dag:
      tasks:
        train-task:
          cachingOptions: {}
          componentRef:
            name: comp-train-task
          inputs:
            parameters:
              request:
                componentInputParameter: pipelinechannel--requests-loop-item
          taskInfo:
            name: train-task
    inputDefinitions:
      parameters:
        pipelinechannel--requests:
          parameterType: LIST
        pipelinechannel--requests-loop-item:
          parameterType: STRING
  comp-gather:
    executorLabel: exec-gather
    inputDefinitions:
      artifacts:
        findings:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        new_expert:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        folder:
          parameterType: STRING
  comp-ingest:
    executorLabel: exec-ingest
    inputDefinitions:
      parameters:
        request:
          parameterType: STRING
        workspace:
          parameterType: STRING
  comp-plan:
    executorLabel: exec-plan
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
        cache_key:
          parameterType: STRING
        folder:
          parameterType: STRING
  comp-register-all:
    executorLabel: exec-register-all
    inputDefinitions:
      parameters:
        requests:
          parameterType: LIST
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
  comp-train:
    executorLabel: exec-train
    inputDefinitions:
      parameters:
        cache_key:
          parameterType: STRING
        folder:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        new_expert:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
  comp-train-task:
    dag:
      tasks:
        checkout:
          cachingOptions: {}
          componentRef:
            name: comp-checkout
          inputs:
            parameters:
              request:
                componentInputParameter: request
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 604800s
            maxRetryCount: 2
          taskInfo:
            name: checkout
        condition-1:
          componentRef:
            name: comp-condition-1
          dependentTasks:
          - checkout
          - validate
          inputs:
            artifacts:
              pipelinechannel--checkout-parent:
                taskOutputArtifact:
                  outputArtifactKey: parent
                  producerTask: checkout
              pipelinechannel--validate-findings:
                taskOutputArtifact:
                  outputArtifactKey: findings
                  producerTask: validate
            parameters:
              pipelinechannel--request:
                componentInputParameter: request
              pipelinechannel--validate-Output:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: validate
          taskInfo:
            name: is-new
          triggerPolicy:
            condition: inputs.parameter_values['pipelinechannel--validate-Output']
              == true
        validate:
          cachingOptions: {}
          componentRef:
            name: comp-validate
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
                componentInputParameter: request
              workspace:
                runtimeValue:
                  constant: '{{$.workspace_path}}'
          taskInfo:
            name: validate
    inputDefinitions:
      parameters:
        request:
          parameterType: STRING
  comp-validate:
    executorLabel: exec-validate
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
      artifacts:
        findings:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
      parameters:
        Output:
          parameterType: BOOLEAN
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
    exec-embed:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - embed
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef embed(request: str, workspace: str, part: str) -> None:\n   \
          \ \"\"\"Computes the features of the test split, or of one shard of the\
          \ other images and views.\"\"\"\n    from expertbank.steps import failure\n\
          \    from expertbank.steps.request import LearnRequest\n    from expertbank.steps.workspace\
          \ import Workspace\n\n    with failure.reported(LearnRequest, request) as\
          \ asked:\n        from expertbank.steps.learn import embed\n\n        embed.embed(Workspace.of(workspace,\
          \ asked.task), part)\n\n"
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
    exec-gather:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - gather
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef gather(folder: str, findings: Input[Artifact], new_expert: Input[Model])\
          \ -> None:\n    \"\"\"Leaves a trained task in the workspace, where the\
          \ end of a backfill finds it.\"\"\"\n    import shutil\n\n    from expertbank.steps\
          \ import failure\n    from expertbank.steps.workspace import Workspace\n\
          \n    with failure.reported_to(None):\n        work = Workspace(folder)\n\
          \        shutil.copytree(findings.path, work.findings, dirs_exist_ok=True)\n\
          \        shutil.copytree(new_expert.path, work.new_expert, dirs_exist_ok=True)\n\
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
    exec-ingest:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - ingest
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef ingest(request: str, workspace: str) -> None:\n    \"\"\"Reads\
          \ and decodes the source into the workspace.\"\"\"\n    from expertbank.steps\
          \ import failure, pod\n    from expertbank.steps.learn import ingest\n \
          \   from expertbank.steps.request import LearnRequest\n    from expertbank.steps.workspace\
          \ import Workspace\n\n    with failure.reported(LearnRequest, request) as\
          \ asked:\n        pod.start(asked)\n        ingest.ingest(asked, Workspace.of(workspace,\
          \ asked.task))\n\n"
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
    exec-plan:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - plan
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef plan(\n    request: str,\n    workspace: str,\n    parent: Input[Model],\n\
          \    folder: OutputPath(str),  # type: ignore[valid-type]\n    cache_key:\
          \ OutputPath(str),  # type: ignore[valid-type]\n) -> list[str]:\n    \"\"\
          \"Decides the trunk and the input size. Returns the parts whose features\
          \ to compute.\"\"\"\n    from pathlib import Path\n\n    from expertbank.steps\
          \ import failure\n    from expertbank.steps.request import LearnRequest\n\
          \    from expertbank.steps.workspace import Workspace\n\n    with failure.reported(LearnRequest,\
          \ request) as asked:\n        from expertbank.steps.learn import embed,\
          \ plan\n\n        work = Workspace.of(workspace, asked.task)\n        planned\
          \ = plan.plan(asked, Path(parent.path), work)\n        Path(folder).write_text(str(work.folder))\n\
          \        Path(cache_key).write_text(planned.cache_key)\n        return embed.parts(planned)\n\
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
    exec-register-all:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - register_all
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef register_all(\n    requests: list[str], workspace: str, run_id:\
          \ str, mlflow_run: Output[Markdown]\n) -> None:\n    \"\"\"Adds every gathered\
          \ expert to the champion, and registers one version.\"\"\"\n    from pathlib\
          \ import Path\n\n    from expertbank.steps import failure, links\n    from\
          \ expertbank.steps.request import LearnRequest\n\n    with failure.reported(LearnRequest,\
          \ requests[0]) as first:\n        from expertbank.steps.learn import register\n\
          \n        tasks = register.find_trained(map(LearnRequest.from_json, requests),\
          \ workspace)\n        version = register.register(tasks, None, links.tags(first,\
          \ run_id)) if tasks else None\n        links.write(first, version, Path(mlflow_run.path))\n\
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
    exec-train:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train(folder: str, cache_key: str, new_expert: Output[Model])\
          \ -> None:\n    \"\"\"Trains the task's DisMax expert and its stand-ins.\
          \ Only KFP's cache reads `cache_key`.\"\"\"\n    from pathlib import Path\n\
          \n    from expertbank.steps import failure\n    from expertbank.steps.workspace\
          \ import Workspace\n\n    with failure.reported_to(None):\n        from\
          \ expertbank.steps.learn import train\n        from expertbank.steps.learn.plan\
          \ import Plan\n\n        planned = Plan.read(work := Workspace(folder))\n\
          \    with failure.reported_to(planned.error_file):\n        train.train(work,\
          \ Path(new_expert.path))\n\n"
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
    exec-validate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - validate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef validate(\n    request: str, workspace: str, parent: Input[Model],\
          \ findings: Output[Artifact]\n) -> bool:\n    \"\"\"Runs the Great Expectations\
          \ suite. Returns whether there is anything new to learn.\"\"\"\n    from\
          \ pathlib import Path\n\n    from expertbank.steps import failure\n    from\
          \ expertbank.steps.learn import validate\n    from expertbank.steps.request\
          \ import LearnRequest\n    from expertbank.steps.workspace import Workspace\n\
          \n    with failure.reported(LearnRequest, request) as asked:\n        work\
          \ = Workspace.of(workspace, asked.task)\n        return validate.validate(asked,\
          \ Path(parent.path), work, Path(findings.path))\n\n"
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
  description: Trains several tasks side by side, and registers them as one version.
  name: expertbank-backfill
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
            pipelinechannel--requests:
              componentInputParameter: requests
        taskInfo:
          name: exit-handler-1
  inputDefinitions:
    parameters:
      requests:
        parameterType: LIST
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
        exec-embed:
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
        exec-gather:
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
        exec-ingest:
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
        exec-plan:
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
        exec-register-all:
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
        exec-train:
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
        exec-validate:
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
