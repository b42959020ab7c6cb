nodeward_library(accounts jobs health)
