- id: loopdev-check
  name: loopdev check
  description: Run loopdev's gate on what has changed since the last commit. It calls no model.
  entry: loopdev check
  args: [--base, HEAD]
  language: python
  pass_filenames: false
  require_serial: true
  stages: [pre-commit, manual]
