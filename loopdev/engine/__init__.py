"""What every job shares: the loop, the lifecycle and dry runs."""
