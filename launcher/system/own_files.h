// Where allocswap's own files are.
#pragma once

#include <string>
#include <string_view>

namespace allocswap {

const std::string& own_program();
// The absolute path of a library or program that is installed with allocswap.
std::string own_file(std::string_view name);

}  // namespace allocswap
