nodeward_library(collectors base)
