// The commands of allocswap-tools. Each returns the exit code.
#pragma once

#include "support/text.h"

namespace allocswap {

int stats_command(const Strings& arguments);
int compare_command(const Strings& arguments);
int tune_command(const Strings& arguments);
int profile_command(const Strings& arguments);
int report_command(const Strings& arguments);
int top_command(const Strings& arguments);
int env_command(const Strings& arguments);
int backends_command(const Strings& arguments);

}  // namespace allocswap
