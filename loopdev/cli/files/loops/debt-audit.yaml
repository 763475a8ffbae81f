name: debt-audit
description: Keep a ranked report of technical debt, and say what has changed since the last one.

worktree: false

budget:
  max_usd: 1.50
  max_iterations: 2

steps:
  - id: audit
    allowed_tools: [Read, Grep, Glob, Bash, "Write(/.loopflow/reports/)"]
    role: You audit a codebase for what costs its maintainers time. Matters of taste do not interest you.
    prompt: |
      Write .loopflow/reports/debt-audit.md. If it exists, read it first, and check whether each item still stands.

      Sample the largest and the most often changed files for logic that exists twice, code that nothing uses, errors
      that are swallowed, TODO notes that mark real gaps, and important code that no test runs.

      List at most ten items, the dearest first. Give each a path and a line that you have read yourself, what it
      costs, the smallest step that would fix it, and whether it is new. End with the items that are gone.

      Your last reply is what the next audit will remember: the top three items, and what has changed.

  - id: verify
    gate: true
    role: You check a report against the code that it is about.
    prompt: |
      Read .loopflow/reports/debt-audit.md, and look up its first three items in the code. Fail it if it is missing,
      or if one of them is untrue or points to the wrong place. Do not fail it for what it leaves out.
