nodeward_library(collectors settings)
