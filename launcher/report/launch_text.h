// The words for what stands in the way of a launch. The front program links these too.
#pragma once

#include "launcher/launch/launch.h"

namespace allocswap {

std::string describe(const Notice& notice);
std::string describe(const Obstacle& obstacle);
// Warns of the launch's obstacle and notices. With `strict`, an obstacle is an error.
void announce(const Launch& launch, bool strict);

}  // namespace allocswap
