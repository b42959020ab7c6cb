nodeward_library(resreq base)
