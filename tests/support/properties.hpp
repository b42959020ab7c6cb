// RapidCheck's GoogleTest glue, which must be included after both of them.
#pragma once

#include <rapidcheck.h>

#include "tests/support/support.hpp"
// Kept apart so that sorting leaves it last.
#include <rapidcheck/gtest.h>
