#include "launcher/run/output_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "support/file.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

// Empty also on a file system that keeps whole seconds, where two runs can leave the same time.
std::optional<std::pair<time_t, long>> time_of_change(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || status.st_ctim.tv_nsec == 0) return std::nullopt;
  return std::pair(status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

uint64_t digest_of_file(const std::string& path) {
  const Descriptor file = is_regular_file(path) ? open_file(path, O_RDONLY) : Descriptor();
  uint64_t digest = 0;
  while (const auto block = file ? read_all(file.get(), 256 * kKiB) : std::nullopt) {
    digest = XXH3_64bits_withSeed(block->data(), block->size(), digest);
    if (block->empty()) break;
  }
  return digest;
}

}  // namespace

OutputFiles::OutputFiles(const Strings& paths) {
  for (const std::string& path : paths) changed_at_[path];
}

void OutputFiles::before_run() {
  if (changed_at_.empty()) return;
  for (auto& [path, time] : changed_at_) time = time_of_change(path);
  // Files get their times from a clock that moves in ticks.
  timespec tick{};
  clock_getres(CLOCK_REALTIME_COARSE, &tick);
  nanosleep(&tick, nullptr);
}

Digests OutputFiles::after_run() const {
  Digests digests;
  for (const auto& [path, time] : changed_at_)
    digests[path] = time && time == time_of_change(path) ? 0 : digest_of_file(path);
  return digests;
}

}  // namespace allocswap
