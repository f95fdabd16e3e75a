#pragma once

#include "launcher/launch/launch.h"

namespace allocswap {

// The launch's variables for "sh", "systemd", "docker" or "kubernetes", with what they need as comments.
std::string deployment_lines(const Spec& spec, const Launch& launch, const std::string& format);

}  // namespace allocswap
