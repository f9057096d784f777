name: tfbump
description: Update Terraform and OpenTofu pins, or check them
inputs:
  command:
    description: run, check, plan or report
    default: run
  args:
    description: Further arguments, separated by white space
    default: ""
  token:
    description: The token that opens pull requests; by default the job's own, whose pull requests start no workflows
    default: ""
runs:
  using: composite
  steps:
    # tfbump is built from the action's own source, once for each revision of it.
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH/../.."
        echo "top=$PWD" >>"$GITHUB_OUTPUT"
        echo "hash=$(find go.mod go.sum cmd registryclient scm updater -type f | LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin)" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/tfbump-bin
        key: tfbump-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v5
      with:
        go-version: "1.26"
        cache: false
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        TOP: ${{ steps.source.outputs.top }}
        CGO_ENABLED: "0"
      run: go build -C "$TOP" -trimpath -o "$RUNNER_TEMP/tfbump-bin/" ./cmd/tfbump
    - shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        ARGS: ${{ inputs.args }}
        TFBUMP_TOKEN: ${{ inputs.token || env.TFBUMP_TOKEN || github.token }}
        # Where the two are the same, tfbump explains what the job's own token may not do.
        GITHUB_TOKEN: ${{ github.token }}
      run: |
        set -f # acme/* is a pattern for tfbump, not for the shell.
        # shellcheck disable=SC2086
        "$RUNNER_TEMP/tfbump-bin/tfbump" "$COMMAND" $ARGS
