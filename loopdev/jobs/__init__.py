"""A folder for each kind of job."""
