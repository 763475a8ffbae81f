"""Many runs under one budget.

`admission` reserves a job's money and hands it to DBOS, which gives it to one `worker`. The run itself is a process of
its own (`run_job`), whose ledger is in the database (`store`) and whose commits are on the remote (`git_transfer`).
"""
