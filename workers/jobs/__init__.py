"""One module for each kind of run, with `execute(job, options)`, which returns the result."""
