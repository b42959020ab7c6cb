nodeward_library(admin binding elim maintenance wire)
