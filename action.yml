name: unstall
description: Finds the code that keeps a machine-learning program waiting.
branding: { icon: zap, color: orange }

inputs:
  args:
    description: The command and its arguments, quoted as in a shell. Nothing in them is expanded.
    default: check
  working-directory:
    description: Where to run it.
    default: .

runs:
  using: composite
  steps:
    # An environment of its own leaves the job's packages, and its `python`, as they are.
    - name: Install unstall
      shell: bash
      run: |
        if [ ! -x "$RUNNER_TEMP/unstall/bin/unstall" ]; then
          python3 -m venv "$RUNNER_TEMP/unstall"
          "$RUNNER_TEMP/unstall/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[notebook]"
        fi
    - name: Run unstall
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
      run: |
        "$RUNNER_TEMP/unstall/bin/python" - <<'PYTHON'
        import os, shlex, sys

        command, *rest = shlex.split(os.environ["ARGS"]) or ["check"]
        unstall = [sys.executable, "-m", "unstall"]
        os.execv(sys.executable, [*unstall, command, "--output-format", "github", *rest])
        PYTHON
