nodeward_library(planner resreq)
