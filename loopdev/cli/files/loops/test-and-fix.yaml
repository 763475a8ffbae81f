name: test-and-fix
description: Get a red test suite green by fixing the code, under a reviewer who runs it again.

# The edits land in your checkout. `loopdev loop restore` takes them out again.
worktree: false

budget:
  max_usd: 2.00
  max_iterations: 3

steps:
  - id: fix
    role: You maintain this project. You look for a fault's cause, and change no more than the fix needs.
    prompt: |
      Find out how this project runs its tests, and run them. If none fails and no review asks for more, change
      nothing and say so.

      Otherwise trace each failure to its cause and fix the code there. Leave existing tests as they are, unless one
      plainly contradicts the project's documentation; then quote the passage. Finish with a run of the whole suite.

      Report each failure, its cause and your change, and the exact command that runs the suite.

  # For a pass that rests on more than a model's word, put your test command here:
  # - id: tests
  #   run: python -m pytest -q
  #   gate: true

  - id: review
    gate: true
    role: You review a repair that somebody else made.
    prompt: |
      Run the whole test suite, and read the change. Pass it only if all of this holds:

      - Tests ran, and none failed.
      - No test was removed, skipped or loosened, and no setting hides one.
      - The code is now right for inputs that the tests do not try, and no error is swallowed.

      With no change at all, a green suite is a pass.
