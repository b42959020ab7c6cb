nodeward_library(syntax base)
