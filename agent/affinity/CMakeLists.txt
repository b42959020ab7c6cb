nodeward_library(affinity resreq)
