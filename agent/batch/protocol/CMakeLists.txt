nodeward_library(protocol placement)
