nodeward_library(settings syntax)
