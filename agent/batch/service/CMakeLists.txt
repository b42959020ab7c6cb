nodeward_library(service dispatcher runner)
