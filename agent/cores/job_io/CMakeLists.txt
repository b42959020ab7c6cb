nodeward_library(job_io bind)
