nodeward_library(config affinity syntax)
