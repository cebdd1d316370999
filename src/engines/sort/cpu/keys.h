#pragma once

#include "engines/sort/cpu/runs.h"
#include "engines/sort/keys.h"

// The keys of the rows of an (n,) or (n, m) array.
namespace pointkit::cpu {

Runs::Pack keys_of(const ConstView& x);

}  // namespace pointkit::cpu
