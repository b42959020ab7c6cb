nodeward_library(lsf_commands net bind)
