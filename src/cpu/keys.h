#pragma once

#include "common/keys.h"
#include "cpu/runs.h"

// The keys of the rows of an (n,) or (n, m) array.
namespace pointkit::cpu {

Survey survey(const ConstView& x, const Context& context);

Runs::Pack keys_of(const ConstView& x);

}  // namespace pointkit::cpu
