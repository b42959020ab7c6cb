nodeward_library(schedulers placement wire)
