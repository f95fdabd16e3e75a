#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace allocswap {

std::string gzip(std::string_view bytes);
bool looks_like_gzip(std::string_view bytes);
// Empty if `bytes` are cut short or damaged, or unpack to more than `limit`.
std::optional<std::string> gunzip(std::string_view bytes, size_t limit);

}  // namespace allocswap
