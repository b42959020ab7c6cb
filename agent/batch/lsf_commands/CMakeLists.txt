nodeward_library(lsf_commands net bind elim placement)
