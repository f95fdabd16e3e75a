// The saved profile: JSON in gzip, whose checksum shows any damage. docs/formats.md has the fields.
#pragma once

#include "profiler/format/profile.h"

namespace allocswap {

// The part of the file that names do not change, for a profile that is saved before and after it gets them.
std::string encode_sites(const Profile& profile);
std::string encode_profile(const Profile& profile, std::string_view sites);
inline std::string encode_profile(const Profile& profile) {
  return encode_profile(profile, encode_sites(profile));
}
// Fails with a message that names `path` unless every part of `bytes` is sound.
Profile decode_profile(std::string_view bytes, std::string_view path);
// "-" is stdin.
Profile load_profile(const std::string& path);
// True for a checkpoint, and if the program died of SIGKILL. It reads only the start of the file.
bool is_of_killed_run(const std::string& path);

}  // namespace allocswap
