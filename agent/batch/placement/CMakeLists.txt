nodeward_library(placement config planner)
