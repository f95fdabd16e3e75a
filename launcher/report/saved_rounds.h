// The part of an exported comparison from which a later one can go on.
#pragma once

#include "launcher/measure/log.h"
#include "support/json.h"

namespace allocswap {

// A digest of each thing that must not change, under the words for it. An option may hold a password.
using Identity = std::map<std::string, std::string>;

struct SavedRounds {
  Identity identity;
  std::vector<Event> events;  // From the screen on. The first runs are made again.
};

Json saved_rounds_json(const Log& log, const Identity& identity);
// Fails unless the file is such an export.
SavedRounds read_saved_rounds(const std::string& path);
SavedRounds parse_saved_rounds(std::string_view text, const std::string& path);

std::string digest_of_text(std::string_view text);

}  // namespace allocswap
