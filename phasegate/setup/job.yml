# Posts the status `phasegate` on a pull request's commit. Require that status, and not this job.
name: phasegate
on:
  pull_request:
    types: [opened, synchronize, reopened, edited]
  pull_request_review:
  issue_comment: # any comment runs the check again
    types: [created]
  merge_group:
permissions:
  contents: read
  issues: read
  pull-requests: read
  statuses: write
concurrency: phasegate-${{ github.event.pull_request.number || github.event.issue.number || github.ref }}
jobs:
  post-status:
    if: github.event_name != 'issue_comment' || github.event.issue.pull_request
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/phasegate@COMMIT
        with: {status: true}
