// Function names, made fit to read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace allocswap {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes);
// C++ and both Rust schemes. Any other name comes back as it is.
std::string demangle(const std::string& symbol);
// For code with no symbol: "libfoo.so+0x1a2b0".
std::string name_by_offset(std::string_view path, uint64_t offset);
// Without template arguments, parameters or return type: "std::vector<>::push_back".
std::string short_name(std::string_view function);
// True for a function that only passes an allocation on, so that its caller is the one to blame.
bool is_allocation_wrapper(std::string_view function, std::string_view short_function);
// libc, the loader and the C++ runtime, whose insides no user can act on.
bool is_runtime_library(std::string_view path);

}  // namespace allocswap
