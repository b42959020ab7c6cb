nodeward_library(setup bind elim maintenance net)
