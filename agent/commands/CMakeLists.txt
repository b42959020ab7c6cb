nodeward_library(commands wire binding placement)
