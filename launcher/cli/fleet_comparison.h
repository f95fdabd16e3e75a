// compare --prometheus
#pragma once

#include "launcher/cli/comparison_options.h"
#include "launcher/fleet/source.h"

namespace allocswap {

std::vector<Option> fleet_options(fleet::Source& source);
// Fails on an option that is for the other kind of comparison.
void check_kind_of_options(const ComparisonRequest& request, const fleet::Source& source,
                           const std::vector<Option>& of_fleets);
int compare_fleet(const ComparisonRequest& request, const fleet::Source& source);

}  // namespace allocswap
