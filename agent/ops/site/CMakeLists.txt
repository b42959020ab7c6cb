nodeward_library(site elim)
