name: phasegate
description: Check that everything gated in a pull request was approved, by the rules of its base.
inputs:
  python:
    description: A Python of version 3.11 or later, to install the verifier with.
    default: python3
  token:
    description: What the pull request's reviews are read with, where the workflow takes them.
    default: ${{ github.token }}
  status:
    description: Post the verdict as the commit status `phasegate`. The job then fails only if it has no verdict.
    default: "false"
runs:
  using: composite
  steps:
    # The verifier is this action's own copy of phasegate. Python starts outside the checkout, and isolated from it.
    - name: Install the verifier
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        cd "$RUNNER_TEMP"
        case "$(cd "$GITHUB_ACTION_PATH" && pwd -P)/" in "$(cd "$GITHUB_WORKSPACE" && pwd -P)/"*)
          echo "::error::This action lies in the checkout, where a branch could change it. Use it as OWNER/phasegate@COMMIT."
          exit 2
        esac
        unset PYTHONPATH PYTHONHOME
        "$PYTHON" -I -m venv --clear phasegate
        [ -d phasegate/Scripts ] && scripts=Scripts || scripts=bin
        "phasegate/$scripts/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - name: Verify the branch
      shell: bash
      env:
        BASE_BRANCH: ${{ github.event.pull_request.base.ref }}
        BRANCH_COMMIT: ${{ github.event.pull_request.head.sha }}
        QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        QUEUE_COMMIT: ${{ github.event.merge_group.head_sha }}
        QUEUE_REF: ${{ github.event.merge_group.head_ref }}
        PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        COMMENTED_ON: ${{ github.event.issue.html_url }}
        PHASEGATE_FORGE_TOKEN: ${{ inputs.token }}
        POSTS_STATUS: ${{ inputs.status }}
      run: |
        python="$RUNNER_TEMP/phasegate/bin/python"
        [ ! -d "$RUNNER_TEMP/phasegate/Scripts" ] || python="$RUNNER_TEMP/phasegate/Scripts/python"
        if [ -z "$BRANCH_COMMIT" ] && [ -n "$COMMENTED_ON" ]; then
          PULL_REQUEST=$COMMENTED_ON
          ends=$("$python" -I -m phasegate.statemachine.forge "$PULL_REQUEST")
          read -r BRANCH_COMMIT BASE_BRANCH <<<"$ends"
        fi
        if [ -z "$BRANCH_COMMIT$QUEUE_COMMIT" ]; then
          echo "::error::There is no branch to verify. Run this action on pull_request, pull_request_target or merge_group."
          exit 2
        elif [ ! -e .git ]; then
          echo "::error::There is no clone here. Put actions/checkout before this action."
          exit 2
        fi

        # git may print what the branch has named, and none of that is a command to the runner.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        found=$(git symbolic-ref --quiet --short HEAD || git rev-parse HEAD)
        go_to() { git checkout --quiet "$1" -- && git submodule --quiet update --recursive; }
        trap 'go_to "$found" || true; echo "::$token::"' EXIT
        fetch() {
          if [ "$(git rev-parse --is-shallow-repository)" = true ]; then set -- --unshallow "$@"; fi
          git fetch --quiet --no-tags --no-recurse-submodules "$@"
        }

        # The branch is judged as it was approved, not as GitHub has merged it on trial.
        if [ -n "$BRANCH_COMMIT" ]; then
          base="refs/remotes/origin/$BASE_BRANCH" head="$BRANCH_COMMIT"
          fetch origin "+refs/heads/$BASE_BRANCH:$base" "$head"
        else
          base="$QUEUE_BASE" head="$QUEUE_COMMIT"
          fetch origin "$base" "$head"
          if [[ $QUEUE_REF =~ /pr-([0-9]+)-[0-9a-f]+$ && -n ${GITHUB_SERVER_URL:-} ]]; then
            PULL_REQUEST="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/pull/${BASH_REMATCH[1]}"
          fi
          # In the queue, the pull request stands for the queue's commit only if merging it gives just that.
          if [[ $QUEUE_REF =~ /pr-([0-9]+)-[0-9a-f]+$ ]] && fetch origin "refs/pull/${BASH_REMATCH[1]}/head" &&
            merged=$(git merge-tree --write-tree "$base" FETCH_HEAD) && [ "$merged" = "$(git rev-parse "$head^{tree}")" ]
          then
            head=$(git rev-parse FETCH_HEAD)
          fi
        fi
        go_to "$head"
        # shellcheck disable=SC2016 # each submodule's own shell expands it
        git submodule --quiet foreach --recursive \
          '[ "$(git rev-parse --is-shallow-repository)" = false ] || git fetch --quiet --unshallow'
        set -- --base "$base" ${PULL_REQUEST:+--pull-request "$PULL_REQUEST"}
        if [ "$POSTS_STATUS" = true ]; then
          "$python" -I -m phasegate verify "$@" --status "${BRANCH_COMMIT:-$QUEUE_COMMIT}" || [ $? = 1 ]
        else
          "$python" -I -m phasegate verify "$@"
        fi
