nodeward_library(capture collectors)
