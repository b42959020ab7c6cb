nodeward_library(backends placement net)
