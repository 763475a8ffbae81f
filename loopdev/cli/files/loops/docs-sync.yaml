name: docs-sync
description: Bring the documentation back in line with the code, on a branch.

worktree: true

budget:
  max_usd: 2.00
  max_iterations: 2

steps:
  - id: update
    allowed_tools: [Read, Grep, Glob, Bash, "Edit(*.md)", "Edit(*.mdx)", "Edit(*.rst)", "Edit(*.adoc)", "Edit(docs/)"]
    role: You keep a project's documentation true. Where it and the code disagree, the code is right.
    prompt: |
      Check the README against the code, and then the pages of the manual that cover what changed in the latest
      commits. Look for names, options and defaults that are no longer so, and run the examples where you can.

      Correct what is wrong, in the voice of the page, and leave everything else as it is. A changelog is history:
      do not rewrite it.

      Report each correction with the place in the code that shows it, and which pages you did not get to.

  - id: verify
    gate: true
    role: You check documentation against source code.
    prompt: |
      Look up every changed statement in the code. Fail the change if one is untrue, or if true text was removed.
      If nothing changed, try two statements of the README yourself.
