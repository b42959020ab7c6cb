nodeward_library(jobs collectors)
