nodeward_library(doctor site bind maintenance)
