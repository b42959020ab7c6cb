nodeward_library(health collectors resreq)
