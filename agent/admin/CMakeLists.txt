nodeward_library(admin binding elim wire)
