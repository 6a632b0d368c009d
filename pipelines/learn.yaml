# PIPELINE DEFINITION
# Name: expertbank-learn
# Description: Learns one task, and registers the bank that holds it.
# Inputs:
#    request: str
components:
  comp-calibrate:
    executorLabel: exec-calibrate
    inputDefinitions:
      artifacts:
        newcomer:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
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
        bank:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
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
  comp-condition-2:
    dag:
      tasks:
        calibrate:
          cachingOptions: {}
          componentRef:
            name: comp-calibrate
          dependentTasks:
          - train
          inputs:
            artifacts:
              newcomer:
                taskOutputArtifact:
                  outputArtifactKey: newcomer
                  producerTask: train
              parent:
                componentInputArtifact: pipelinechannel--checkout-parent
            parameters:
              request:
                componentInputParameter: pipelinechannel--request
              workspace:
                runtimeValue:
                  constant: '{{$.workspace_path}}'
          taskInfo:
            name: calibrate
        evaluate:
          cachingOptions: {}
          componentRef:
            name: comp-evaluate
          dependentTasks:
          - calibrate
          inputs:
            artifacts:
              bank:
                taskOutputArtifact:
                  outputArtifactKey: bank
                  producerTask: calibrate
            parameters:
              request:
                componentInputParameter: pipelinechannel--request
              workspace:
                runtimeValue:
                  constant: '{{$.workspace_path}}'
          taskInfo:
            name: evaluate
        register:
          cachingOptions: {}
          componentRef:
            name: comp-register
          dependentTasks:
          - calibrate
          - evaluate
          - train
          inputs:
            artifacts:
              bank:
                taskOutputArtifact:
                  outputArtifactKey: bank
                  producerTask: calibrate
              evaluation:
                taskOutputArtifact:
                  outputArtifactKey: evaluation
                  producerTask: evaluate
              findings:
                componentInputArtifact: pipelinechannel--validate-findings
              newcomer:
                taskOutputArtifact:
                  outputArtifactKey: newcomer
                  producerTask: train
              parent:
                componentInputArtifact: pipelinechannel--checkout-parent
            parameters:
              request:
                componentInputParameter: pipelinechannel--request
              workspace:
                runtimeValue:
                  constant: '{{$.workspace_path}}'
          taskInfo:
            name: register
        train:
          cachingOptions: {}
          componentRef:
            name: comp-train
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
  comp-evaluate:
    executorLabel: exec-evaluate
    inputDefinitions:
      artifacts:
        bank:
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
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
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
          taskInfo:
            name: checkout
        condition-2:
          componentRef:
            name: comp-condition-2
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
                componentInputParameter: pipelinechannel--request
              pipelinechannel--validate-Output:
                taskOutputParameter:
                  outputParameterKey: Output
                  producerTask: validate
          taskInfo:
            name: is-new
          triggerPolicy:
            condition: inputs.parameter_values['pipelinechannel--validate-Output']
              == true
        ingest:
          cachingOptions: {}
          componentRef:
            name: comp-ingest
          inputs:
            parameters:
              request:
                componentInputParameter: pipelinechannel--request
              workspace:
                runtimeValue:
                  constant: '{{$.workspace_path}}'
          taskInfo:
            name: ingest
        validate:
          cachingOptions: {}
          componentRef:
            name: comp-validate
          dependentTasks:
          - checkout
          - ingest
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
            name: validate
    inputDefinitions:
      parameters:
        pipelinechannel--request:
          parameterType: STRING
  comp-ingest:
    executorLabel: exec-ingest
    inputDefinitions:
      parameters:
        request:
          parameterType: STRING
        workspace:
          parameterType: STRING
  comp-register:
    executorLabel: exec-register
    inputDefinitions:
      artifacts:
        bank:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        evaluation:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        findings:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
        newcomer:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        parent:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
      parameters:
        request:
          parameterType: STRING
        workspace:
          parameterType: STRING
  comp-train:
    executorLabel: exec-train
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
        newcomer:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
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
    exec-calibrate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - calibrate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef calibrate(\n    request: str, workspace: str, parent: Input[Model],\
          \ newcomer: Input[Model], bank: Output[Model]\n) -> None:\n    \"\"\"Adds\
          \ the expert to the bank, and calibrates the noise region, the density and\
          \ their blend.\"\"\"\n    from pathlib import Path\n\n    from expertbank.steps\
          \ import calibrate, failure\n\n    with failure.reported(request) as asked:\n\
          \        calibrate.calibrate(\n            asked,\n            Path(parent.path),\n\
          \            Path(newcomer.path),\n            Path(workspace, \"features\"\
          ),\n            Path(bank.path),\n        )\n\n"
        image: expertbank:0.1.0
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
          \ Path\n\n    from expertbank.steps import checkout, failure\n\n    with\
          \ failure.reported(request) as asked:\n        checkout.checkout(asked,\
          \ Path(parent.path))\n\n"
        image: expertbank:0.1.0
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
          \ images, features and file names, however the run ended.\"\"\"\n    import\
          \ shutil\n    from pathlib import Path\n\n    for private in Path(workspace).iterdir():\n\
          \        shutil.rmtree(private, ignore_errors=True)\n\n"
        image: expertbank:0.1.0
    exec-evaluate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - evaluate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef evaluate(\n    request: str, workspace: str, bank: Input[Model],\
          \ evaluation: Output[Artifact]\n) -> None:\n    \"\"\"Measures the new bank,\
          \ and draws the run's plots.\"\"\"\n    from pathlib import Path\n\n   \
          \ from expertbank.steps import evaluate, failure\n\n    with failure.reported(request)\
          \ as asked:\n        evaluate.evaluate(\n            asked, Path(bank.path),\
          \ Path(workspace, \"features\"), Path(evaluation.path)\n        )\n\n"
        image: expertbank:0.1.0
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
          \ and decodes the source into the workspace.\"\"\"\n    from pathlib import\
          \ Path\n\n    from expertbank.steps import failure, ingest\n\n    with failure.reported(request)\
          \ as asked:\n        ingest.ingest(asked, Path(workspace, \"dataset\"))\n\
          \n"
        image: expertbank:0.1.0
    exec-register:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - register
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef register(\n    request: str,\n    workspace: str,\n    findings:\
          \ Input[Artifact],\n    parent: Input[Model],\n    newcomer: Input[Model],\n\
          \    bank: Input[Model],\n    evaluation: Input[Artifact],\n) -> None:\n\
          \    \"\"\"Logs the run, registers the new version, and lets the gate decide\
          \ on it.\"\"\"\n    from pathlib import Path\n\n    from expertbank.steps\
          \ import failure, register\n\n    with failure.reported(request) as asked:\n\
          \        register.register(\n            asked,\n            Path(findings.path),\n\
          \            Path(parent.path),\n            Path(newcomer.path),\n    \
          \        Path(workspace, \"features\"),\n            Path(bank.path),\n\
          \            Path(evaluation.path),\n        )\n\n"
        image: expertbank:0.1.0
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
          \ *\n\ndef train(request: str, workspace: str, parent: Input[Model], newcomer:\
          \ Output[Model]) -> None:\n    \"\"\"Trains the task's DisMax expert.\"\"\
          \"\n    from pathlib import Path\n\n    from expertbank.steps import failure,\
          \ train\n\n    with failure.reported(request) as asked:\n        train.train(\n\
          \            asked,\n            Path(workspace, \"dataset\"),\n       \
          \     Path(parent.path),\n            Path(workspace, \"features\"),\n \
          \           Path(newcomer.path),\n        )\n\n"
        image: expertbank:0.1.0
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
          \ pathlib import Path\n\n    from expertbank.steps import failure, validate\n\
          \n    with failure.reported(request) as asked:\n        return validate.validate(\n\
          \            asked, Path(workspace, \"dataset\"), Path(parent.path), Path(findings.path)\n\
          \        )\n\n"
        image: expertbank:0.1.0
pipelineInfo:
  description: Learns one task, and registers the bank that holds it.
  name: expertbank-learn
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
        description: 'JSON, such as {"source": "s3://landing/retina", "task": "retina"}.'
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    pipelineConfig:
      workspace:
        kubernetes:
          pvcSpecPatch: {}
        size: 50Gi
