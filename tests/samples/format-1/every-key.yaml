format: 1
name: every-key
description: A loop with each key of the first format.
memory: notes/loop.md
worktree: true
check: true
budget: {max_usd: 1.25, max_iterations: 2}
defaults:
  model: opus
  permission_mode: acceptEdits
  allowed_tools: [Read, "Bash(make:*)", WebFetch]
  max_turns: 12
steps:
  - {id: look, run: make lint, gate: false}
  - id: work
    role: A maintainer.
    prompt: Mend what the linter found.
    model: [ollama/qwen3.5:9b, sonnet]
    permission_mode: dontAsk
    allowed_tools: Edit(src/), Bash(make lint)
    max_turns: 20
  - {id: review, gate: true, prompt: Check it.}
