nodeward_library(elim_check elim)
