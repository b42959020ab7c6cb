nodeward_library(backends net settings elim)
