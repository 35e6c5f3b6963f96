- id: phasegate
  name: phasegate
  description: Refuse a commit that carries gated files which are not as approved.
  entry: phasegate check --staged
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit]
