"""The loop over saved reports."""
