nodeward_library(config resreq syntax)
