nodeward_library(setup site)
