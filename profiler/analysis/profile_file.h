// The saved profile: JSON in gzip, whose checksum shows any damage. docs/formats.md has the fields.
#pragma once

#include "profiler/analysis/profile.h"

namespace allocswap {

std::string encode_profile(const Profile& profile);
// Fails with a message that names `path` unless every part of `bytes` is sound.
Profile decode_profile(std::string_view bytes, std::string_view path);
// "-" is stdin.
Profile load_profile(const std::string& path);

}  // namespace allocswap
