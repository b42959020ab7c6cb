nodeward_library(commands wire binding elim placement)
